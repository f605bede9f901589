export type {
  Activity,
  ActivityRecord,
  Extended,
  Opening,
  Refused,
  RequestResult,
  Settled,
  Split,
  Started,
  StopReason,
  Summary,
  Usage,
} from "./contract/activity.ts";
export { ACTIVITY_CHANNEL } from "./contract/activity.ts";
export { parseActivityRecord } from "./contract/activity-parser.ts";
export { type ParsedEvent, parseBudgetEvent } from "./contract/event-parser.ts";
export type {
  ArmedEvent,
  BudgetEvent,
  ExpiredEvent,
  ReleasedEvent,
  TerminalEvent,
} from "./contract/events.ts";
export { ARMED, EVENT_TYPES, EXPIRED, RECEIPT_TYPE, RELEASED } from "./contract/events.ts";
export { BudgetExceeded } from "./core/running-scope.ts";
export type { Runtime } from "./core/runtime.ts";
export { type Budget, judgeBudget, type Verdict } from "./judge.ts";
export {
  type Allowance,
  type AllowanceHandle,
  type AllowanceResult,
  createAllowance,
} from "./kit/allowance.ts";
export { armGuard, type Guard, type GuardOptions } from "./kit/guard.ts";
export type { BudgetOptions } from "./kit/options.ts";
export { systemRuntime } from "./kit/system-runtime.ts";
export { type BudgetResult, type RequestBudget, type StepHandle, withBudget } from "./kit/with-budget.ts";
export {
  emitTrigger,
  type ParsedTrigger,
  parseTriggerPayload,
  TRIGGER_CHANNEL,
  type TriggerId,
  type TriggerPayload,
} from "./loops/core/payload.ts";
