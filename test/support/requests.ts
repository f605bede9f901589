import type { ActivityRecord, Summary } from "../../src/contract/activity.ts";
import type { BudgetEvent } from "../../src/contract/events.ts";
import { Request, type RequestOptions } from "../../src/core/request.ts";
import { fakeRuntime } from "./fake-runtime.ts";

/** An armed request on a clock that the test moves, with all that it has said. */
export function openRequest(options: Partial<RequestOptions>, clock = fakeRuntime()) {
  const records: ActivityRecord[] = [];
  const events: BudgetEvent[] = [];
  const request = new Request({ name: "test", ...options }, clock);
  request.subscribe({ onRecord: (record) => records.push(record), onEvent: (event) => events.push(event) });
  request.arm();
  return {
    clock,
    request,
    records,
    events,
    summary: () => records.find(({ type }) => type === "summary") as Summary,
  };
}

/** Ten tokens, of every kind. */
export const costing = (usd: number) => ({
  inputTokens: 1,
  outputTokens: 2,
  cacheReadTokens: 3,
  cacheWriteTokens: 4,
  usd,
});
