export const ARMED = "pi-turn-budget:armed";
export const RELEASED = "pi-turn-budget:released";
export const EXPIRED = "pi-turn-budget:expired";

/** Each event travels on the `pi.events` channel of its own name. */
export const EVENT_TYPES = [ARMED, RELEASED, EXPIRED] as const;

/** A wire constant of v1, which consumers match on. It is not this package's name. */
export const WIRE_PACKAGE_NAME = "@zyahav/pi-turn-budget";

/** The custom type of the session entries that repeat each event. */
export const RECEIPT_TYPE = "pi-turn-budget-receipt";

interface CommonFields {
  readonly schemaVersion: "1";
  readonly eventId: string;
  readonly requestId: string;
  readonly packageName: typeof WIRE_PACKAGE_NAME;
  readonly packageVersion: string;
  readonly occurredAt: string;
  readonly budgetMs: number;
  readonly correlationId?: string;
}

export interface ArmedEvent extends CommonFields {
  readonly eventType: typeof ARMED;
  readonly startedAt: string;
  readonly deadlineAt: string;
}

/** The request ended before its deadline. That says nothing of whether the task succeeded. */
export interface ReleasedEvent extends CommonFields {
  readonly eventType: typeof RELEASED;
  readonly elapsedMs: number;
}

export interface ExpiredEvent extends CommonFields {
  readonly eventType: typeof EXPIRED;
  readonly elapsedMs: number;
  readonly abortRequested: true;
  readonly externalState: "unknown";
}

export type TerminalEvent = ReleasedEvent | ExpiredEvent;
export type BudgetEvent = ArmedEvent | TerminalEvent;

const ISO_8601 =
  /^\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?(?:Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)$/;

export const isTimestamp = (input: unknown) => typeof input === "string" && ISO_8601.test(input);

/** The last instant with a four-digit year. The largest budgets end after it. */
const END_OF_TIME = Date.UTC(9999, 11, 31, 23, 59, 59, 999);

export const toTimestamp = (epochMs: number) => new Date(Math.min(epochMs, END_OF_TIME)).toISOString();
