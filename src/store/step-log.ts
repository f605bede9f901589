// Gathers a request's steps, and sums them up for its receipt and for the history.
import {
  type Activity,
  type ActivityRecord,
  callsModel,
  isBudgetStop,
  type Started,
  type Summary,
} from "../contract/activity.ts";
import type { RequestNote } from "../core/ledger.ts";
import type { Request } from "../core/request.ts";
import type { Times } from "./history-line.ts";
import type { Receipt, Row } from "./receipt.ts";

export const MOST_ROWS = 16;
const MOST_NAMES = 5;

interface Node extends Omit<Row, "depth"> {
  parent?: Node;
}

const lengthOf = ({ startMs, endMs }: Node) => endMs - startMs;

function agentNode({ name, startedAt, result }: RequestNote, request: Request, summary: Summary): Node {
  const within = (ms: number) => Math.min(Math.max(0, ms), summary.elapsedMs);
  const startMs = within(startedAt - request.startedAt);
  const node = { kind: "agent", name, startMs } as const;
  if (!result)
    return {
      ...node,
      endMs: summary.elapsedMs,
      failure: isBudgetStop(summary.stopReason) ? "cut" : "running",
    };
  const { stopReason, elapsedMs, usage } = result;
  const failed = stopReason === "error" || stopReason === "refused";
  const failure = stopReason === "completed" ? undefined : failed ? "failed" : "cut";
  return { ...node, endMs: within(startMs + elapsedMs), failure, usd: usage.usd || undefined };
}

/** What was cut and then the longest, each with its callers, as a tree. */
function chooseRows(nodes: Node[]): Row[] {
  const isCut = ({ failure }: Node) => Number(failure === "cut");
  const byLength = nodes.toSorted((a, b) => lengthOf(b) - lengthOf(a));
  const chosen = new Set<Node>();
  for (const node of [...byLength.filter(isCut).slice(0, MOST_ROWS / 2), ...byLength]) {
    if (chosen.size >= MOST_ROWS) break;
    for (let link: Node | undefined = node; link; link = link.parent) chosen.add(link);
  }
  const inOrder = nodes.filter((node) => chosen.has(node)).sort((a, b) => a.startMs - b.startMs);
  const under = (caller: Node | undefined, depth: number): Row[] =>
    inOrder
      .filter(({ parent }) => parent === caller)
      .flatMap((node) => {
        const { parent: _, ...row } = node;
        return [{ ...row, depth }, ...under(node, depth + 1)];
      });
  return under(undefined, 0);
}

/** For how long at least one step of each name was working. The most first. */
function timeByName(nodes: Node[], waits: Node[]): Times["byTool"] {
  const totals = new Map<string, { ms: number; upTo: number }>();
  for (const { name, startMs, endMs } of nodes) {
    const { ms = 0, upTo = 0 } = totals.get(name) ?? {};
    const from = Math.max(startMs, upTo);
    const waitedMs = waits.reduce(
      (sum, wait) => sum + Math.max(0, Math.min(endMs, wait.endMs) - Math.max(from, wait.startMs)),
      0,
    );
    totals.set(name, { ms: ms + Math.max(0, endMs - from - waitedMs), upTo: Math.max(upTo, endMs) });
  }
  return [...totals]
    .map(([name, { ms }]): [string, number] => [name, ms])
    .sort(([, a], [, b]) => b - a)
    .slice(0, MOST_NAMES);
}

export class StepLog {
  /** The latest record of each, in the order of their starts. */
  readonly #steps = new Map<number, Started | Activity>();

  hear(record: ActivityRecord): void {
    if (record.type === "started" || record.type === "activity") this.#steps.set(record.stepId, record);
  }

  sumUp(request: Request, summary: Summary): { receipt: Receipt; times: Times } {
    const steps = this.#stepNodes(request, summary.elapsedMs);
    const agents = new Map<string | undefined, Node>();
    for (const note of request.requests.values()) {
      const parent = note.parentId === request.id ? steps.get(note.parentStepId) : agents.get(note.parentId);
      agents.set(note.requestId, { ...agentNode(note, request, summary), parent });
    }
    const nodes = [...steps.values(), ...agents.values()];
    const rows = chooseRows(nodes);
    const ofKind = (wanted: Node["kind"]) => nodes.filter(({ kind }) => kind === wanted);
    const modelCalls = nodes.filter(({ kind }) => kind !== "agent" && callsModel({ kind }));
    const { type: _type, running: _running, wrapUpMs: _wrapUpMs, ...totals } = summary;
    const { correlationId, startedAt, result } = request;
    return {
      receipt: {
        v: 1,
        ...totals,
        correlationId,
        traceId: result?.traceId,
        startedAt,
        steps: rows,
        folded: nodes.length - rows.length,
      },
      times: { byTool: timeByName(ofKind("tool"), ofKind("wait")), byModel: timeByName(modelCalls, []) },
    };
  }

  #stepNodes(request: Request, elapsedMs: number): Map<number | undefined, Node> {
    const nodes = new Map<number | undefined, Node>();
    const repeats = new Map<string | undefined, number>();
    const running = new Set([...request.timeline.running].map(({ stepId }) => stepId));
    for (const step of this.#steps.values()) {
      // It turned out to be none.
      if (step.type === "started" && !running.has(step.stepId)) continue;
      const { kind, name, startMs, callId } = step;
      const parent = nodes.get(step.parentStepId);
      const usd = step.type === "activity" ? step.usage?.usd || undefined : undefined;
      // It takes no time, so it is only a cost of the tool that it was reported in.
      if (kind === "usage") {
        if (parent && usd) parent.usd = (parent.usd ?? 0) + usd;
        continue;
      }
      const { endMs = elapsedMs, failure } = step.type === "activity" ? step : { failure: "unfinished" };
      const repeat = repeats.get(callId);
      if (callId !== undefined) repeats.set(callId, (repeat ?? 0) + 1);
      nodes.set(step.stepId, {
        kind,
        name,
        startMs,
        endMs,
        failure: !failure ? undefined : failure === "error" ? "failed" : "cut",
        callId,
        repeat,
        usd,
        parent,
      });
    }
    return nodes;
  }
}
