// The root of the lazily loaded chunk: records in, files in the outbox, uploads out.
import { attempt } from "../../src/support/attempt.ts";
import type { ExportConfig } from "./config.ts";
import { FLUSH_MS } from "./flush.ts";
import { type JobSpan, type JobSpanOptions, startJobSpan } from "./job-span.ts";
import { createMapping, type Mapping } from "./mapping/mapping.ts";
import { type Probe, probe } from "./probe.ts";
import { startRecorder } from "./recorder.ts";
import type { Target } from "./target.ts";
import type { Route } from "./transport/delivery.ts";
import { openOutbox } from "./transport/outbox.ts";
import { createSchedule } from "./transport/schedule.ts";
import { createSender, type Waiting } from "./transport/sender.ts";

export interface PipelineOptions {
  /** The project's folder, by default the working one. Only a salted hash of it is stored. */
  project?: string;
  /** How long a connection may take to open in the background, which is how long it can delay an exit. */
  connectMs?: number;
}

/** Spans, or reports of metrics. `sent` and `dropped` are this process's, the rest the whole outbox's. */
export interface Status extends Waiting {
  sent: number;
  dropped: number;
  lastResult?: string;
}

export interface Pipeline extends Mapping {
  /** Sends this process's data, and as much of the backlog as costs little time. Never rejects. */
  flush(withinMs: number): Promise<void>;
  /** Sends all that these settings may, or with `anyAccount` all there is. Says what is left of both signals. */
  drain(withinMs: number, options?: { anyAccount?: boolean }): Promise<Waiting>;
  /** Writes to the outbox at once what is still in memory. */
  save(): void;
  isBusy(): boolean;
  status(target: Target): Status;
  /** Sends one span, or no metrics, past the outbox. */
  probe(target: Target): Promise<Probe>;
  /** Opens a span that is no request, such as that of a whole job. */
  startSpan(name: string, options?: JobSpanOptions): JobSpan;
}

/** `tell` hears of each kind of failure once, and must not throw. */
export function startPipeline(
  config: ExportConfig,
  dir: string,
  tell: (failure: string) => void,
  { project = attempt(process.cwd) ?? "", connectMs = FLUSH_MS }: PipelineOptions = {},
): Pipeline {
  const announced = new Set<string>();
  function warn(kind: string, text: string): void {
    if (!announced.has(kind)) tell(text);
    announced.add(kind);
  }

  const outbox = openOutbox(dir, (error) => {
    const { code } = error as NodeJS.ErrnoException;
    warn("disk", `The outbox cannot be written (${code}), so unsent data will not outlast this process.`);
  });
  const sender = createSender(outbox, config, project, warn);
  const schedule = createSchedule(sender.round, { gatherMs: config.gatherMs, connectMs });
  const recorder = startRecorder(config, outbox, sender.routes, schedule.soon);
  const { tracer, meter, emptyBatch, save } = recorder;
  const mapping = createMapping({
    tracer,
    meter,
    exportsSpans: sender.routes.traces !== undefined,
    onOpen() {
      recorder.countOpen(1);
      schedule.soon();
    },
    onClose() {
      recorder.countOpen(-1);
      save();
    },
    // Steps that outlived the terminal event have all ended by now.
    onSettled: save,
  });

  function status({ signal }: Target): Status {
    const route = sender.routes[signal] as Route;
    return {
      sent: route.sent,
      dropped: route.dropped,
      ...sender.count(route),
      lastResult: route.last?.explanation,
    };
  }

  return {
    ...mapping,

    async flush(withinMs) {
      save();
      await schedule.flush(withinMs);
    },
    async drain(withinMs, options) {
      save();
      await schedule.flush(withinMs, { ...options, insist: true });
      const left = config.targets.map(status);
      const total = (key: keyof Waiting) => left.reduce((sum, counts) => sum + counts[key], 0);
      return { waiting: total("waiting"), stranded: total("stranded") };
    },
    save,
    isBusy: () => recorder.hasUnsaved() || schedule.isBusy(),
    status,
    probe: (target) => probe(target, emptyBatch),
    startSpan: (name, options) => startJobSpan(tracer, name, options, save),
  };
}
