import fc from "fast-check";
import { expect, test } from "vitest";
import { armGuard, parseBudgetEvent } from "../../src/index.ts";
import { fakeRuntime } from "../support/fake-runtime.ts";

function arm(budgetMs, options = {}) {
  const clock = fakeRuntime();
  const log = [];
  const events = [];
  const emit = (event) => {
    log.push(event.eventType.split(":")[1]);
    events.push(event);
  };
  const guard = armGuard(
    { budgetMs, abort: () => log.push(`abort while ${guard.state}`), emit, ...options },
    clock,
  );
  return { clock, guard, log, events };
}

test("expiry claims, aborts and then emits, with exactly the v1 fields, frozen", () => {
  const { clock, log, events } = arm(1500);
  clock.advance(1499);
  expect(log).toEqual(["armed"]);
  clock.advance(1);

  expect(log).toEqual(["armed", "abort while expired", "expired"]);
  const common = {
    schemaVersion: "1",
    requestId: "id-1",
    packageName: "@zyahav/pi-turn-budget",
    packageVersion: "1.2.3",
    budgetMs: 1500,
  };
  expect(events).toStrictEqual([
    {
      ...common,
      eventId: "id-2",
      eventType: "pi-turn-budget:armed",
      occurredAt: "2030-01-01T00:00:00.000Z",
      startedAt: "2030-01-01T00:00:00.000Z",
      deadlineAt: "2030-01-01T00:00:01.500Z",
    },
    {
      ...common,
      eventId: "id-3",
      eventType: "pi-turn-budget:expired",
      occurredAt: "2030-01-01T00:00:01.500Z",
      elapsedMs: 1500,
      abortRequested: true,
      externalState: "unknown",
    },
  ]);
  expect(events.every(Object.isFrozen)).toBe(true);
});

test("an abort that releases, or throws, does not change the outcome", () => {
  const { clock, guard, log } = arm(10, {
    abort() {
      guard.release();
      throw new Error("stale");
    },
  });
  clock.advance(10);
  expect(log).toEqual(["armed", "expired"]);
});

test("ticks fall on the whole seconds left", () => {
  const ticks = [];
  arm(3200, { tick: (ms) => ticks.push(ms) }).clock.advance(5000);
  expect(ticks).toEqual([3000, 2000, 1000]);
});

test("the largest budget neither fires nor breaks its event", () => {
  const { clock, log, events } = arm(Number.MAX_SAFE_INTEGER);
  clock.advance(60_000);
  expect(log).toEqual(["armed"]);
  expect(parseBudgetEvent(events[0]).event.deadlineAt).toBe("9999-12-31T23:59:59.999Z");
});

test.for([-1, 1.5, Number.NaN, 2 ** 53])("refuses a budget of %d", (budgetMs) => {
  expect(() => arm(budgetMs)).toThrow(RangeError);
});

test("under any race there is one outcome, and the clock alone decides it", () => {
  const step = fc.tuple(
    fc.constantFrom("advance", "block", "fireEarly", "stepWallClock", "check", "release"),
    fc.nat(900),
  );
  fc.assert(
    fc.property(fc.nat(3000), fc.array(step, { maxLength: 20 }), (budgetMs, steps) => {
      const { clock, guard, log, events } = arm(budgetMs);
      let releasedAt;
      for (const [action, ms] of [...steps, ["release"]]) {
        if (action === "release") releasedAt ??= clock.now();
        (clock[action] ?? guard[action])(ms);
      }
      const inTime = releasedAt < budgetMs;
      expect(log).toEqual(inTime ? ["armed", "released"] : ["armed", "abort while expired", "expired"]);
      if (inTime) expect(events[1].elapsedMs).toBe(releasedAt);
      else expect(events[1].elapsedMs).toBeGreaterThanOrEqual(budgetMs);
      expect(clock.pendingTimers()).toBe(0);
    }),
    { numRuns: 2000 },
  );
});
