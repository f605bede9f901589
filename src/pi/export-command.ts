import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { displayUrl, SIGNALS, type Signal } from "../../exporters/otel/config.ts";
import type { LazyPipeline } from "../../exporters/otel/lazy-pipeline.ts";
import { completeWords } from "./completions.ts";
import { notify } from "./notices.ts";

const TITLES = { traces: "Traces", metrics: "Metrics" };

async function describe(lazy: LazyPipeline, signal: Signal, probe: boolean): Promise<string[]> {
  const target = lazy.config.targets.find((candidate) => candidate.signal === signal);
  const pipeline = target && (await lazy.load());
  if (!pipeline)
    return [`${TITLES[signal]}: off. ${lazy.config.off[signal] ?? "The exporter did not start."}`];
  if (probe) return [`${TITLES[signal]}: ${await pipeline.probe(target)}`];
  const details = pipeline.status(target).map((line) => `  ${line}`);
  return [`${TITLES[signal]}: ${displayUrl(target.url)} (${target.protocol})`, ...details];
}

/** `pipeline` gives nothing where the host exports on its own tracer. */
export function registerExportCommand(pi: ExtensionAPI, pipeline: () => LazyPipeline | undefined): void {
  pi.registerCommand("budget-export", {
    description: "Show where traces and metrics go and how that is going, or send a probe (test)",
    getArgumentCompletions: completeWords((before) => (before.length === 0 ? ["test"] : [])),
    async handler(args, ctx) {
      const action = args.trim().toLowerCase();
      if (!["", "status", "test"].includes(action)) {
        return notify(
          ctx,
          "Type /budget-export for the status, or /budget-export test to send a probe.",
          "error",
        );
      }
      const lazy = pipeline();
      if (!lazy) return notify(ctx, "The host program exports this session on its own tracer.");
      const sections = await Promise.all(SIGNALS.map((signal) => describe(lazy, signal, action === "test")));
      notify(ctx, sections.flat());
    },
  });
}
