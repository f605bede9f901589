// A job's result for people: one sentence for the log, and Markdown for the CI's page.

import { totalTokens } from "../core/limits.ts";
import { printable } from "../support/printable.ts";
import { describeBudget, formatElapsed, formatUsd, plural } from "../views/format.ts";
import { describeSpend } from "../views/notice.ts";
import type { JobRequest, JobResult } from "./job.ts";

/** GitHub drops a summary above 1 MiB whole. */
const MOST_ROWS = 200;
const LONGEST_NAME = 80;

const OUTCOMES: Record<JobRequest["stopReason"], string> = {
  completed: "completed",
  error: "failed",
  aborted: "cancelled",
  shutdown: "shut down",
  time: "stopped by a deadline",
  usd: "stopped by a dollar limit",
  tokens: "stopped by a token limit",
  tool_calls: "stopped by a limit on tool calls",
  model_calls: "stopped by a limit on model calls",
  wrap_up: "cut short to wrap up",
  refused: "refused",
  vanished: "vanished",
};

export const UNHEARD =
  "A spend limit was set, but no request reported to it. If the command ran Pi, this package is probably not installed in that Pi, and the limit did not hold.";

export const isUnheard = ({ limits, requests }: JobResult) =>
  requests.length === 0 && Object.values(limits).some((limit) => limit !== undefined);

const outcomeOf = ({ stopReason }: JobResult) =>
  stopReason === "refused" ? "a request was refused" : OUTCOMES[stopReason];

const describeTotals = (result: JobResult) =>
  `${describeSpend(result)} in ${plural(result.requests.length, "request")}`;

export const describeJob = (result: JobResult) =>
  `${outcomeOf(result)}. The job took ${formatElapsed(result.elapsedMs)} and spent ${describeTotals(result)}.`;

/** Only in a code span is a name safe from links, mentions and emoji too. */
function asCode(name: string): string {
  const text = printable(name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME)}…` : name);
  const fence = "`".repeat(1 + Math.max(0, ...(text.match(/`+/g) ?? []).map(({ length }) => length)));
  const pad = text.includes("`") ? " " : "";
  return `${fence}${pad}${text}${pad}${fence}`;
}

/** A backslash before a bar would undo the bar's escape for some parsers, so it is spelled out. */
const asCell = (name: string) =>
  asCode(name)
    .replace(/\\(?=\|)/g, "\\u005c")
    .replaceAll("|", "\\|");

const row = (cells: (string | number)[]) => `| ${cells.join(" | ")} |`;

function tabulate(requests: JobRequest[]): string[] {
  const numbers = new Map(requests.map(({ requestId }, index) => [requestId, index + 1]));
  const rows = requests.slice(0, MOST_ROWS).map((request, index) => {
    const { name, parentId, stopReason, refusedFor, elapsedMs, split, usage, usageIncomplete } = request;
    const times = [elapsedMs, split?.modelMs, split?.toolMs, split && split.waitMs + split.otherMs];
    const atLeast = usageIncomplete ? "≥ " : "";
    return row([
      index + 1,
      `${asCell(name)}${parentId ? ` in ${numbers.get(parentId)}` : ""}`,
      `${OUTCOMES[stopReason]}${refusedFor ? ` (${refusedFor.replace("_", " ")})` : ""}`,
      ...times.map((ms) => (ms === undefined || stopReason === "refused" ? "" : formatElapsed(ms))),
      `${atLeast}${totalTokens(usage)}`,
      `${atLeast}${formatUsd(usage.usd)}`,
    ]);
  });
  const more = requests.length - rows.length;
  return [
    row(["#", "Agent", "Outcome", "Time", "Model", "Tools", "Other", "Tokens", "Cost"]),
    row(["--:", "---", "---", ...Array(6).fill("--:")]),
    ...rows,
    ...(more ? ["", `And ${plural(more, "more request")}.`] : []),
  ];
}

export function summarize(result: JobResult): string {
  const { budgetMs, limits, correlationId, traceId, requests } = result;
  const allowed = describeBudget({ ...limits, budgetMs: budgetMs ?? undefined });
  const facts = [
    `Exit code ${result.exitCode} after ${formatElapsed(result.elapsedMs)}`,
    allowed && `Allowed: ${allowed}`,
    `Spent: ${describeTotals(result)}`,
    correlationId && `Correlation ID: ${asCode(correlationId)}`,
    traceId && `Trace ID: ${asCode(traceId)}`,
  ];
  const blocks = [
    [`### Turn budget: ${outcomeOf(result)}`],
    facts.filter(Boolean).map((fact) => `- ${fact}`),
    ...(isUnheard(result) ? [[`**${UNHEARD}**`]] : []),
    ...(requests.length > 0 ? [tabulate(requests)] : []),
  ];
  // The file may end in another's unfinished line.
  return `\n\n${blocks.map((lines) => lines.join("\n")).join("\n\n")}\n\n`;
}
