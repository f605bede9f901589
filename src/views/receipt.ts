import type { StopReason } from "../contract/activity.ts";
import { totalTokens } from "../core/limits.ts";
import type { Receipt, Row } from "../store/receipt.ts";
import { printable } from "../support/printable.ts";
import { fit, widthOf } from "./fit.ts";
import { formatAllowed, formatClock, formatCost, formatElapsed, plural } from "./format.ts";

/** By their names in Pi's themes. */
export type Colour = "success" | "warning" | "error" | "accent" | "muted" | "dim";

/** What only Pi's session knows of a request. */
export interface Content {
  /** The command or the path of each call with this ID, the first first. */
  subjects: ReadonlyMap<string, string[]>;
  edited: string[];
}

export interface Look {
  width?: number;
  /** False for the headline alone. */
  open?: boolean;
  content?: Content;
  paint?(colour: Colour, text: string): string;
}

type Span = [Colour, string];

const OUTCOMES: Record<StopReason, Span> = {
  completed: ["success", "✓ Done"],
  wrap_up: ["warning", "! Wrapped up"],
  aborted: ["warning", "✗ Cancelled"],
  shutdown: ["warning", "✗ Closed"],
  error: ["error", "✗ Failed"],
  time: ["error", "✗ Out of time"],
  usd: ["error", "✗ Out of money"],
  tokens: ["error", "✗ Out of tokens"],
  tool_calls: ["error", "✗ Out of tool calls"],
  model_calls: ["error", "✗ Out of model calls"],
};

const BAR_COLOURS: Partial<Record<Row["kind"], Colour>> = {
  model: "accent",
  tool: "success",
  agent: "accent",
  wait: "warning",
};

const WIDEST_BAR = 40;

function describeEdits([first, ...others]: string[]): string | undefined {
  return first && `edited ${printable(first)}${others.length > 0 ? ` and ${others.length} more` : ""}`;
}

/** The time on the clock first, which leaves out the pauses. */
function factsOf(receipt: Receipt, edited: string[]): string[] {
  const { budgetMs, elapsedMs, extendedMs, pausedMs = 0, usage, usageIncomplete } = receipt;
  const tokens = totalTokens(usage);
  const spent = usage.usd > 0 ? formatCost(usage.usd) : tokens > 0 && plural(tokens, "token");
  return [
    `${formatElapsed(elapsedMs - pausedMs)} of ${formatAllowed(budgetMs - pausedMs)}`,
    spent && `${usageIncomplete ? "≥ " : ""}${spent}`,
    extendedMs && `extended by ${formatAllowed(extendedMs)}`,
    describeEdits(edited),
    pausedMs >= 50 && `paused ${formatElapsed(pausedMs)}`,
  ].filter((fact) => typeof fact === "string");
}

/** Facts that find no room within `width` go on to a line of their own. */
function headline(receipt: Receipt, edited: string[], width: number): Span[][] {
  const [colour, outcome] = OUTCOMES[receipt.stopReason];
  const [time, ...facts] = factsOf(receipt, edited);
  let line: Span[] = [
    [colour, `${outcome}:`],
    ["muted", ` ${time}`],
  ];
  const lines = [line];
  for (const fact of facts) {
    const fits = widthOf(`${line.map(([, text]) => text).join("")} · ${fact}`) <= width;
    if (!fits) {
      line = [];
      lines.push(line);
    }
    line.push(["muted", fits ? ` · ${fact}` : `  ${fact}`]);
  }
  return lines;
}

function labelOf(
  { kind, name, callId = "", repeat = 0 }: Row,
  nameModels: boolean,
  content?: Content,
): string {
  if (kind === "tool") return `${name} ${content?.subjects.get(callId)?.[repeat] ?? ""}`.trimEnd();
  if (kind === "agent") return `agent ${name}`;
  if (kind === "wait") return "waiting for you";
  return kind === "model" && nameModels ? `model ${name}` : kind;
}

const formatStep = (ms: number) =>
  ms < 59_950 ? `${(ms / 1000).toFixed(1)}s` : formatClock(Math.round(ms / 1000));

function waterfall({ steps, elapsedMs }: Receipt, width: number, content?: Content): Span[][] {
  const columns = Math.max(1, Math.min(WIDEST_BAR, Math.floor(width * 0.4) - 8));
  const columnAt = (ms: number) => Math.min(columns, Math.round((columns * ms) / (elapsedMs || 1)));
  const timeWidth = Math.max(...steps.map(({ startMs, endMs }) => formatStep(endMs - startMs).length));
  const nameModels = new Set(steps.flatMap(({ kind, name }) => (kind === "model" ? name : []))).size > 1;

  return steps.map((row) => {
    const { kind, depth, startMs, endMs, failure, usd } = row;
    const from = Math.min(columnAt(startMs), columns - 1);
    const bar = `  ${" ".repeat(from)}${"█".repeat(Math.max(1, columnAt(endMs) - from))}`.padEnd(columns + 3);
    const time = `${formatStep(endMs - startMs).padStart(timeWidth)} `;
    // Most steps are model calls, so a cost on each would hide the tool that had one.
    const cost = usd && (kind === "tool" || kind === "agent") ? ` · ${formatCost(usd)}` : "";
    const mark = failure ? `  ← ${failure}` : "";
    const label = "  ".repeat(depth) + printable(labelOf(row, nameModels, content));
    return [
      [failure === "cut" ? "error" : (BAR_COLOURS[kind] ?? "dim"), bar],
      ["dim", time],
      ["muted", fit(label, width - bar.length - time.length - cost.length - mark.length) + cost],
      [failure === "cut" ? "error" : "warning", mark],
    ];
  });
}

function draw(spans: Span[], width: number, paint: NonNullable<Look["paint"]>): string {
  let room = width;
  return spans.reduce((line, [colour, whole]) => {
    const text = fit(whole, room);
    room -= widthOf(text);
    return text ? line + paint(colour, text) : line;
  }, "");
}

/** No line is wider than `width`. */
export function describeReceipt(receipt: Receipt, look: Look = {}): string[] {
  const { width = 80, open = true, content, paint = (_colour, text) => text } = look;
  const { folded, traceId } = receipt;
  const lines = headline(receipt, content?.edited ?? [], open ? width : Number.POSITIVE_INFINITY);
  if (open) lines.push(...waterfall(receipt, width, content));
  if (open && folded > 0) lines.push([["dim", `  … and ${plural(folded, "shorter step")}`]]);
  if (open && traceId) lines.push([["dim", `  trace ${printable(traceId)}`]]);
  return lines.map((spans) => draw(spans, width, paint));
}
