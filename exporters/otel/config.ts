// All of the exporter's settings. The SDK reads none itself: it would drop what it cannot read without a word.

import { ATTRIBUTION_VARIABLE } from "../../src/settings/table.ts";
import { readAttribution } from "./attribution.ts";
import { readTarget, SIGNALS, type Signal, type Target, Unworkable } from "./target.ts";
import { readUserSettings, type UserSettings } from "./user-settings.ts";
import { type Env, readVariables, type Variables } from "./variables.ts";

const ROOT_SAMPLERS = ["always_on", "always_off", "traceidratio"] as const;
const SAMPLERS = [...ROOT_SAMPLERS, ...ROOT_SAMPLERS.map((name) => `parentbased_${name}`)];

export interface ExportConfig {
  targets: Target[];
  /** Why each other signal is not sent. */
  off: Partial<Record<Signal, string>>;
  /** The settings that cannot be obeyed, each with its fix. */
  problems: string[];
  resource: Record<string, string>;
  /** `share` is of the traces that no parent decides. */
  sampling: { followsParent: boolean; share: number };
  spanLimits: { attributeCountLimit?: number; attributeValueLengthLimit?: number };
  spansPerBatch: number;
  /** How long data waits for more to share its upload. */
  gatherMs: number;
  metricIntervalMs: number;
  deltaMetrics: boolean;
  /** Whether model requests carry `traceparent`. */
  propagateToModel: boolean;
}

function readSampling(read: Variables): ExportConfig["sampling"] {
  const sampler = read.oneOf(...SAMPLERS)("OTEL_TRACES_SAMPLER") ?? "parentbased_always_on";
  if (read.find("OTEL_TRACES_SAMPLER_ARG") && !sampler.endsWith("ratio"))
    read.complain(
      "OTEL_TRACES_SAMPLER_ARG is not used until OTEL_TRACES_SAMPLER is parentbased_traceidratio or traceidratio.",
    );
  const share = sampler.endsWith("ratio") ? (read.share("OTEL_TRACES_SAMPLER_ARG") ?? 1) : 1;
  return { followsParent: sampler.startsWith("parentbased"), share: sampler.endsWith("off") ? 0 : share };
}

function readResource(read: Variables): ExportConfig["resource"] {
  const service = read.find("OTEL_SERVICE_NAME");
  return {
    ...Object.fromEntries(read.pairs("OTEL_RESOURCE_ATTRIBUTES") ?? []),
    ...(service && { "service.name": service.value }),
  };
}

/** Metrics that go where no traces do have that endpoint to themselves, so a 404 there is a failure. */
function amongOthers(target: Target, targets: Target[]): Target {
  const { origin } = new URL(target.url);
  const shared = targets.some((other) => other !== target && new URL(other.url).origin === origin);
  return shared ? target : { ...target, ownEndpoint: true };
}

function checkCertificates(targets: Target[], { complain }: Variables): void {
  const usesTls = targets.some(({ url }) => url.startsWith("https:"));
  for (const { ca, cert, key } of targets.map(({ certificates }) => certificates)) {
    const [any, half] = [ca ?? cert ?? key, cert && key ? undefined : (cert ?? key)];
    if (any && !usesTls) complain(`${any.name} is not used, as the endpoint does not start with https://.`);
    else if (half) complain(`${half.name} is not used, as a client needs both a certificate and its key.`);
  }
}

export interface ConfigSources {
  settings?: UserSettings;
  /** The project's folder. */
  project?: string;
}

export function readConfig(env: Env, { settings = {}, project = "." }: ConfigSources = {}): ExportConfig {
  const problems = new Set<string>();
  const variables = readVariables(env, (problem) => problems.add(problem));
  const file = readUserSettings(settings, variables.complain);
  const targets: Target[] = [];
  const off: ExportConfig["off"] = {};
  for (const signal of SIGNALS) {
    try {
      const target = readTarget(variables, file, signal);
      if (typeof target === "string") off[signal] = target;
      else targets.push(target);
    } catch (error) {
      if (!(error instanceof Unworkable)) throw error;
      off[signal] = error.message;
      problems.add(`${error.message} Until then, nothing is sent there.`);
    }
  }

  // With export off, the other variables are some other program's.
  const read =
    targets.length > 0
      ? variables
      : readVariables(
          () => undefined,
          () => {},
        );
  const limit = (name: string) => read.count(`OTEL_SPAN_ATTRIBUTE_${name}`, `OTEL_ATTRIBUTE_${name}`);
  const temporality = read.oneOf("cumulative", "delta", "lowmemory");
  read.oneOf("explicit_bucket_histogram")("OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION");
  checkCertificates(targets, read);
  return {
    targets: targets.map((target) => amongOthers(target, targets)),
    off,
    resource: {
      ...(targets.length > 0 &&
        readAttribution(read.find(ATTRIBUTION_VARIABLE) ?? file.attribution, read, project)),
      ...readResource(read),
    },
    sampling: readSampling(read),
    spanLimits: {
      attributeCountLimit: limit("COUNT_LIMIT"),
      attributeValueLengthLimit: limit("VALUE_LENGTH_LIMIT"),
    },
    spansPerBatch: Math.min(
      read.count("OTEL_BSP_MAX_EXPORT_BATCH_SIZE") ?? 512,
      read.count("OTEL_BSP_MAX_QUEUE_SIZE") ?? Number.POSITIVE_INFINITY,
    ),
    gatherMs: read.milliseconds("OTEL_BSP_SCHEDULE_DELAY") ?? 100,
    metricIntervalMs: Math.max(100, read.milliseconds("OTEL_METRIC_EXPORT_INTERVAL") || 60_000),
    // For counters and histograms, `lowmemory` is `delta`.
    deltaMetrics:
      (temporality("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE") ?? "cumulative") !== "cumulative",
    propagateToModel: file.propagateToModel ?? false,
    problems: [...problems],
  };
}
