// All that a request says of itself, in one ordered stream with no field that could hold content.
// Times are whole milliseconds since the request was armed, on the clock behind `elapsedMs`.

export const ACTIVITY_CHANNEL = "turn-budget:activity";

/** `usage` is spend that was reported apart from any call, and takes no time. */
export const ACTIVITY_KINDS = ["model", "tool", "wait", "compaction", "retry", "usage"] as const;
export const FAILURES = ["error", "aborted", "unfinished"] as const;
export const ENDINGS = ["completed", "aborted", "error", "shutdown"] as const;
export const BUDGET_STOPS = ["time", "usd", "tokens", "tool_calls", "model_calls", "wrap_up"] as const;

/** How a request ends when no budget stops it. */
export type Ending = (typeof ENDINGS)[number];
export type BudgetStop = (typeof BUDGET_STOPS)[number];
export type StopReason = Ending | BudgetStop;

/** The parts add up to the elapsed time. */
export interface Split {
  modelMs: number;
  toolMs: number;
  waitMs: number;
  /** Retries, compaction and the loop's own work. */
  otherMs: number;
}

export interface Usage {
  /** Without the two cache counts, as in Pi. */
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  usd: number;
}

/** A span, as the W3C headers name it. */
export interface TraceContext {
  traceparent: string;
  tracestate?: string;
}

export type Attributes = Record<string, string | number | boolean>;

/** Comes first, just before `armed`. */
export interface Opening {
  type: "opening";
  requestId: string;
  /** The agent. */
  name: string;
  /** Pi's session. */
  sessionId?: string;
  /** Whether another request encloses this one. */
  nested: boolean;
  /** Unix time in milliseconds. */
  startedAt: number;
  budgetMs: number;
  correlationId?: string;
  attributes?: Attributes;
  /** The parent span that was asked for, or that of the enclosing request. */
  trace?: TraceContext;
  /** The span that started this process, which is the parent if there is no other. */
  callerTrace?: TraceContext;
}

/** Comes when a step starts. */
export interface Started {
  type: "started";
  requestId: string;
  /** Counts from 1 within the request. */
  stepId: number;
  parentStepId?: number;
  kind: (typeof ACTIVITY_KINDS)[number];
  /** The model, the tool or the kind of dialog. */
  name: string;
  provider?: string;
  /** The model's ID for a tool call. */
  callId?: string;
  /** A model call that an extension or a script made, and not the agent's loop. */
  aside?: boolean;
  startMs: number;
}

/** Comes when a step ends, which may be after the terminal event. */
export interface Activity extends Omit<Started, "type"> {
  type: "activity";
  endMs: number;
  failure?: (typeof FAILURES)[number];
  /** Without what a nested request has counted already, so each dollar is in one record. */
  usage?: Usage;
  usageIncomplete?: boolean;
  responseModel?: string;
  finishReason?: string;
  /** From the start of the step. */
  firstChunkMs?: number;
  /** Part of the output tokens. */
  reasoningTokens?: number;
}

/** Comes when a person has moved the deadline. */
export interface Extended {
  type: "extended";
  requestId: string;
  atMs: number;
  byMs: number;
  /** The budget from now on. */
  budgetMs: number;
}

/** The calls and the usage include those of nested requests. */
export interface Spent {
  modelCalls: number;
  toolCalls: number;
  usage: Usage;
  usageIncomplete: boolean;
}

/** What a request has come to. */
export interface Totals extends Spent {
  /** The budget that was finally enforced. */
  budgetMs: number;
  elapsedMs: number;
  split: Split;
}

/** Comes just before `released` or `expired`. */
export interface Summary extends Totals {
  type: "summary";
  requestId: string;
  stopReason: StopReason;
  /** The oldest first. */
  running: { kind: Activity["kind"]; name: string; forMs: number }[];
  /** When the model was told to wrap up. */
  wrapUpMs?: number;
  /** How much of `budgetMs` a person added, and for how much of it the clock stood still. */
  extendedMs?: number;
  pausedMs?: number;
}

/** Comes last. Until then, whatever an extension starts counts as this request. */
export interface Settled {
  type: "settled";
  requestId: string;
}

/** The only record of a request that never ran. */
export interface Refused {
  type: "refused";
  requestId: string;
  nested: boolean;
  correlationId?: string;
  /** The budget that was spent already, or that a setting is invalid. */
  reason: BudgetStop | "invalid";
}

export type ActivityRecord = Opening | Started | Activity | Extended | Summary | Settled | Refused;

/** A request's outcome, for the program that made it. */
export interface RequestResult extends Totals {
  requestId: string;
  correlationId?: string;
  /** Known when its spans are exported. */
  traceId?: string;
  stopReason: StopReason | "refused";
  /** Why it was refused. */
  refusedFor?: Refused["reason"];
}

/** Whether a budget stopped the request, or it was refused. */
export const wasCutShort = ({ stopReason }: Pick<RequestResult, "stopReason">) =>
  stopReason === "refused" || isBudgetStop(stopReason);

export function isBudgetStop(reason: string | undefined): reason is BudgetStop {
  return BUDGET_STOPS.some((stop) => stop === reason);
}

export function callsModel({ kind }: Pick<Activity, "kind">): boolean {
  return kind === "model" || kind === "compaction";
}

export function totalInputTokens(usage: Usage): number {
  return usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;
}
