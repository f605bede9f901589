import * as v from "valibot";
import type { Opening, Summary } from "../contract/activity.ts";
import { SplitSchema, StopReasonSchema } from "../contract/activity-parser.ts";

const ms = v.pipe(v.number(), v.minValue(0), v.maxValue(Number.MAX_SAFE_INTEGER));

/** A request has one line from its start, and one more with `end` once that is known. */
const LineSchema = v.object({
  v: v.literal(1),
  project: v.string(),
  id: v.string(),
  at: ms,
  budgetMs: ms,
  end: v.optional(
    v.object({
      reason: StopReasonSchema,
      elapsedMs: ms,
      split: SplitSchema,
      /** The tools that were running at expiry. */
      tools: v.array(v.string()),
    }),
  ),
});

export type HistoryLine = v.InferOutput<typeof LineSchema>;

/** The line break comes first, so that a torn line cannot swallow the next. */
export function formatLine(project: string, record: Opening | Summary): string {
  const { requestId: id, budgetMs } = record;
  const line: HistoryLine = {
    v: 1,
    project,
    id,
    at: record.type === "opening" ? record.startedAt : Date.now(),
    budgetMs,
  };
  if (record.type === "summary") {
    const tools = record.running.filter(({ kind }) => kind === "tool").map(({ name }) => name);
    line.end = { reason: record.stopReason, elapsedMs: record.elapsedMs, split: record.split, tools };
  }
  return `\n${JSON.stringify(line)}`;
}

/** Nothing if the line is torn or of another version. */
export function parseLine(json: string): HistoryLine | undefined {
  try {
    return v.parse(LineSchema, JSON.parse(json));
  } catch {
    return undefined;
  }
}

/** The last line of each of the project's requests, the newest first. */
export function parseRequests(text: string, project: string): HistoryLine[] {
  const requests = new Map<string, HistoryLine>();
  for (const json of text.split("\n").reverse()) {
    const line = json.includes(project) ? parseLine(json) : undefined;
    if (line?.project === project && !requests.get(line.id)?.end) requests.set(line.id, line);
  }
  return [...requests.values()];
}
