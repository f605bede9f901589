import type { ReceivedSpan } from "../../test/support/collector.ts";

const WIDTH = 40;
const ERROR = 2;

/** One request and its children as bars on a common time axis. */
export function waterfall(request: ReceivedSpan, spans: ReceivedSpan[]): string {
  const children = spans
    .filter(({ parentSpanId }) => parentSpanId === request.spanId)
    .sort((a, b) => a.startMs - b.startMs);
  const totalMs = Math.max(...[request, ...children].map(({ endMs }) => endMs)) - request.startMs;
  const column = (atMs: number) => Math.round(((atMs - request.startMs) / totalMs) * WIDTH);

  function row(span: ReceivedSpan, indent: string): string {
    const start = Math.min(column(span.startMs), WIDTH - 1);
    const bar =
      " ".repeat(start) +
      (span.status.code === ERROR ? "▒" : "█").repeat(Math.max(1, column(span.endMs) - start));
    const duration = `${Math.round(span.endMs - span.startMs)} ms`;
    const note = span.status.message ?? span.attributes["error.type"] ?? "";
    return `${(indent + span.name).padEnd(20)} ${bar.padEnd(WIDTH)} ${duration.padStart(7)}  ${note}`.trimEnd();
  }

  const title = `${request.attributes["pi.turn_budget.stop_reason"]}, trace ${request.traceId}`;
  return [title, row(request, ""), ...children.map((child) => row(child, "  "))].join("\n");
}
