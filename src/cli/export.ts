import { sharedPipeline } from "../../exporters/otel/lazy-pipeline.ts";
import type { Pipeline } from "../../exporters/otel/pipeline.ts";
import { displayUrl, SIGNALS, type Target, TITLES } from "../../exporters/otel/target.ts";
import type { Waiting } from "../../exporters/otel/transport/sender.ts";
import { InvalidValue } from "../settings/values.ts";
import { printable } from "../support/printable.ts";
import { readArguments } from "./arguments.ts";
import { complain, print } from "./output.ts";

const DRAIN_MS = 30_000;

/** There is no pipeline with export off. What is wrong, now or later, goes to stderr. */
export async function openExporter() {
  const lazy = sharedPipeline({});
  lazy.attach(({ text }) => complain(text));
  return { config: lazy.config, pipeline: await lazy.load() };
}

export function describeBacklog({ waiting, stranded }: Waiting): string[] {
  return [
    ...(waiting ? [`Not delivered: ${waiting} spans and metric reports. "export flush" tries again.`] : []),
    ...(stranded ? [`Stored under other settings: ${stranded}. "export resend" sends them here.`] : []),
  ];
}

const tell = (target: Target, text: string) =>
  print(printable(`${TITLES[target.signal]} to ${displayUrl(target)} (${target.protocol}): ${text}`));

async function test(pipeline: Pipeline, targets: Target[]): Promise<boolean> {
  const probes = await Promise.all(
    targets.map(async (target) => ({ target, ...(await pipeline.probe(target)) })),
  );
  for (const { target, explanation } of probes) tell(target, explanation);
  return probes.every(({ accepted }) => accepted);
}

async function drain(pipeline: Pipeline, targets: Target[], anyAccount = false): Promise<boolean> {
  const backlog = describeBacklog(await pipeline.drain(DRAIN_MS, { anyAccount }));
  const statuses = targets.map((target) => ({ target, ...pipeline.status(target) }));
  for (const { target, sent, waiting, dropped } of statuses)
    tell(target, `${sent} sent, ${waiting} waiting, ${dropped} dropped`);
  for (const line of backlog) complain(line);
  return backlog.length === 0 && statuses.every(({ dropped }) => dropped === 0);
}

const ACTIONS = new Map<string, (pipeline: Pipeline, targets: Target[]) => Promise<boolean>>([
  ["test", test],
  ["flush", drain],
  ["resend", (pipeline, targets) => drain(pipeline, targets, true)],
]);

export async function exportCommand(args: string[]): Promise<number> {
  const action = ACTIONS.get(readArguments(args, {}).words.join(" "));
  if (!action) throw new InvalidValue(`export takes one of ${[...ACTIONS.keys()].join(", ")}.`);
  const { config, pipeline } = await openExporter();
  for (const signal of SIGNALS)
    if (config.off[signal]) print(printable(`${TITLES[signal]}: off. ${config.off[signal]}`));
  const succeeded = pipeline && (await action(pipeline, config.targets));
  return succeeded && config.problems.length === 0 ? 0 : 1;
}
