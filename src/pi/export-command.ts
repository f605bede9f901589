import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { LazyPipeline } from "../../exporters/otel/lazy-pipeline.ts";
import { displayUrl, SIGNALS, type Signal, TITLES } from "../../exporters/otel/target.ts";
import { completeWords } from "./completions.ts";
import { notify } from "./notices.ts";

const ITEMS = { traces: "Spans", metrics: "Reports" };

const RESEND_MS = 30_000;

const USAGE =
  "Type /budget-export for the status, /budget-export test to send a probe, or /budget-export resend to send all that waits under the current settings.";

async function describe(lazy: LazyPipeline, signal: Signal, probe: boolean): Promise<string[]> {
  const target = lazy.config.targets.find((candidate) => candidate.signal === signal);
  const pipeline = target && (await lazy.load());
  if (!pipeline)
    return [`${TITLES[signal]}: off. ${lazy.config.off[signal] ?? "The exporter did not start."}`];
  if (probe) return [`${TITLES[signal]}: ${(await pipeline.probe(target)).explanation}`];
  const { sent, waiting, dropped, stranded, lastResult = "nothing sent yet" } = pipeline.status(target);
  return [
    `${TITLES[signal]}: ${displayUrl(target)} (${target.protocol})`,
    `  ${ITEMS[signal]}: ${sent} sent, ${waiting} waiting, ${dropped} dropped`,
    ...(stranded
      ? [`  Stored under other settings: ${stranded}. /budget-export resend sends them here.`]
      : []),
    `  Last result: ${lastResult}`,
  ];
}

/** `pipeline` gives nothing where the host exports on its own tracer. */
export function registerExportCommand(pi: ExtensionAPI, pipeline: () => LazyPipeline | undefined): void {
  pi.registerCommand("budget-export", {
    description: "Show where traces and metrics go, send a probe (test), or send all that waits (resend)",
    getArgumentCompletions: completeWords((before) => (before.length === 0 ? ["test", "resend"] : [])),
    async handler(args, ctx) {
      const action = args.trim().toLowerCase();
      if (!["", "status", "test", "resend"].includes(action)) return notify(ctx, USAGE, "error");
      const lazy = pipeline();
      if (!lazy) return notify(ctx, "The host program exports this session on its own tracer.");
      if (action === "resend") await (await lazy.load())?.drain(RESEND_MS, { anyAccount: true });
      const sections = await Promise.all(SIGNALS.map((signal) => describe(lazy, signal, action === "test")));
      notify(ctx, sections.flat());
    },
  });
}
