import * as v from "valibot";
import { lazily } from "./support/lazily.ts";

export interface Budget {
  consumed: number;
  limit: number;
}

export interface Verdict {
  outcome: "within_budget" | "exhausted";
  /** `limit - consumed`, negative once the limit is overshot. */
  remaining: number;
}

const quantity = (name: string) => {
  const message = `${name} must be a finite number, 0 or more`;
  return v.pipe(v.number(message), v.finite(message), v.minValue(0, message));
};

const BudgetSchema = lazily(() =>
  v.strictObject(
    { consumed: quantity("consumed"), limit: quantity("limit") },
    "a budget has exactly the keys consumed and limit",
  ),
);

/**
 * Reaching the limit exhausts it.
 * @throws TypeError that names the field, unless both are finite numbers of 0 or more.
 */
export function judgeBudget(budget: Budget): Verdict {
  const parsed = v.safeParse(BudgetSchema, budget);
  if (!parsed.success) throw new TypeError(parsed.issues[0].message);
  const { consumed, limit } = parsed.output;
  return { outcome: consumed >= limit ? "exhausted" : "within_budget", remaining: limit - consumed };
}
