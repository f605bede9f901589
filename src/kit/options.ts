import * as v from "valibot";
import type { ActivityRecord, Attributes } from "../contract/activity.ts";
import { AttributesSchema } from "../contract/activity-parser.ts";
import type { BudgetEvent } from "../contract/events.ts";
import type { Limits } from "../core/limits.ts";
import type { Labels, Scope } from "../core/scope.ts";
import { isTraceparent } from "../support/trace-headers.ts";

/** A registered symbol, so that one copy of the package can use another's scopes. */
export const ENCLOSE = Symbol.for("pi-turn-budget.enclose");

/** An allowance, or the budget of a request. */
export interface Parent {
  /** Gives the scope, with `around` at the outside of its chain. */
  readonly [ENCLOSE]: (around: Scope | undefined) => Scope;
}

export interface BudgetOptions extends Limits {
  budgetMs?: number;
  parent?: Parent;
  /** Stops the work as `aborted`. */
  signal?: AbortSignal;
  correlationId?: string;
  /** The W3C header of the span that requests go under. */
  traceparent?: string;
  /** For the requests' spans. */
  attributes?: Attributes;
  onEvent?(event: BudgetEvent): void;
  onRecord?(record: ActivityRecord): void;
}

const option = (isValid: (input: unknown) => boolean, form: string) =>
  v.optional(v.custom(isValid, ({ received }) => `must be ${form}, not ${received}`));
const count = option(
  (input) => Number.isSafeInteger(input) && Number(input) >= 0,
  "a whole number of 0 or more",
);
const text = option((input) => typeof input === "string" && input !== "", "text");
const listener = option((input) => typeof input === "function", "a function");

const OPTIONS = {
  name: text,
  budgetMs: option((input) => Number.isSafeInteger(input) && Number(input) > 0, "a whole number above 0"),
  usd: option((input) => Number.isFinite(input) && Number(input) >= 0, "a number of 0 or more"),
  tokens: count,
  toolCalls: count,
  modelCalls: count,
  parent: option((input) => ENCLOSE in Object(input), "an allowance or a request's budget"),
  signal: option((input) => input instanceof AbortSignal, "an AbortSignal"),
  correlationId: text,
  traceparent: option(isTraceparent, "a W3C traceparent header"),
  attributes: option((input) => v.is(AttributesSchema, input), "an object of strings, numbers and booleans"),
  onEvent: listener,
  onRecord: listener,
};

const OptionsSchema = v.strictObject(OPTIONS, ({ expected }) =>
  expected === "never" ? `is not one of ${Object.keys(OPTIONS).join(", ")}` : "must be an object",
);

/** @throws TypeError that names the option. */
export function readOptions(options: BudgetOptions): { limits: Limits; labels: Labels } {
  const issue = v.safeParse(OptionsSchema, options).issues?.[0];
  if (issue)
    throw new TypeError(
      `${issue.path ? `The option ${v.getDotPath(issue)}` : "The options"} ${issue.message}.`,
    );
  const { usd, tokens, toolCalls, modelCalls, correlationId, traceparent, attributes, onEvent, onRecord } =
    options;
  return {
    limits: { usd, tokens, toolCalls, modelCalls },
    labels: {
      correlationId,
      attributes,
      trace: traceparent === undefined ? undefined : { traceparent },
      observer: (onEvent ?? onRecord) && { onEvent, onRecord },
    },
  };
}
