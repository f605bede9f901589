import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { WrapUp } from "../../src/core/wrap-up.ts";
import { parseActivityRecord } from "../../src/index.ts";
import { costing, openRequest } from "../support/requests.ts";

const MODEL = { kind: "model", name: "m" };
const TOOL = { kind: "tool", name: "t" };

function call(request, usd, description = MODEL) {
  const step = request.start(description);
  if (step) {
    request.spend(step, costing(usd));
    request.end(step);
  }
  return step !== undefined;
}

test("whatever happens, there is one summary, its parts add up, and every record is valid", () => {
  const kind = fc.constantFrom("model", "tool", "wait", "compaction", "retry");
  const action = fc.constantFrom("begin", "begin", "end", "advance", "block", "stop", "extend", "report");
  fc.assert(
    fc.property(fc.array(fc.tuple(action, kind, fc.nat(700)), { maxLength: 30 }), (actions) => {
      const { clock, request, records, events, summary } = openRequest({ budgetMs: 2000 });
      const steps = [];
      for (const [action, kind, amount] of actions) {
        if (action === "begin") steps.push(...[request.observe({ kind, name: "x" }) ?? []].flat());
        else if (action === "end") steps.length > 0 && request.end(steps[amount % steps.length]);
        else if (action === "stop") amount < 100 && request.stop({ reason: "usd" });
        else if (action === "extend") request.extend(amount);
        else if (action === "report") request.report({ name: "x" }, costing(amount));
        else clock[action](amount + 0.3);
      }
      request.settle("completed");

      const count = (type) => records.filter((record) => record.type === type).length;
      expect(events).toHaveLength(2);
      expect([records[0].type, count("summary"), records.at(-1).type]).toEqual(["opening", 1, "settled"]);
      expect(count("activity")).toBe(count("started"));
      expect(Object.values(summary().split).reduce((a, b) => a + b)).toBe(events[1].elapsedMs);
      expect(summary().stopReason === "time").toBe(events[1].elapsedMs >= events[1].budgetMs);
      expect(summary().stopReason === "time").toBe(events[1].eventType.endsWith("expired"));
      expect(records.map(parseActivityRecord)).toEqual(records);
      expect(clock.pendingTimers()).toBe(0);
    }),
    { numRuns: 500 },
  );
});

describe("limits", () => {
  test("dollars are reached exactly, every kind of token counts, and both bar a tool too", () => {
    const { request, summary } = openRequest({ limits: { usd: 0.8 } });
    expect([call(request, 0.7), call(request, 0.1), call(request, 0, TOOL)]).toEqual([true, true, false]);
    expect(summary()).toMatchObject({ stopReason: "usd", modelCalls: 2, toolCalls: 0, usage: { usd: 0.8 } });
    const counted = openRequest({ limits: { tokens: 20 } }).request;
    expect([1, 2, 3].map(() => call(counted, 0))).toEqual([true, true, false]);
  });

  test("the calls that were admitted run to their end before a refusal stops the request", () => {
    const { request } = openRequest({ limits: { toolCalls: 1 } });
    const [first, second] = [request.start(TOOL), request.start(TOOL)];
    expect([second, request.start(MODEL), request.signal.aborted]).toEqual([undefined, undefined, false]);
    request.end(first);
    expect(request.signal.reason).toMatchObject({ name: "BudgetExceeded", stopReason: "tool_calls" });
  });

  test("in any tree, each limit admits exactly its calls, and each scope's spend is the sum below it", () => {
    const node = fc.tuple(fc.nat(), fc.option(fc.nat(6), { nil: undefined }));
    fc.assert(
      fc.property(
        fc.array(node, { minLength: 1, maxLength: 6 }),
        fc.array(fc.nat(), { maxLength: 25 }),
        (nodes, callers) => {
          const { clock } = openRequest({});
          const tree = [];
          for (const [parentIndex, modelCalls] of nodes) {
            const parent = tree[parentIndex % tree.length];
            const { request } = openRequest({ parent: parent?.request, limits: { modelCalls } }, clock);
            tree.push({ request, parent, modelCalls, calls: 0 });
          }
          for (const index of callers) {
            const chain = [];
            for (let link = tree[index % tree.length]; link; link = link.parent) chain.push(link);
            const open = chain.every(
              ({ request, calls, modelCalls = 99 }) => !request.outcome && calls < modelCalls,
            );
            expect(call(chain[0].request, 1)).toBe(open);
            if (open) for (const link of chain) link.calls++;
          }
          for (const { request, calls } of tree)
            expect(request.ledger.spent).toMatchObject({ modelCalls: calls, usd: calls });
        },
      ),
    );
  });
});

describe("time", () => {
  function family(child = {}, parent = { budgetMs: 3_600_000 }) {
    const outer = openRequest(parent);
    outer.clock.advance(600);
    return {
      clock: outer.clock,
      outer,
      inner: openRequest({ ...child, parent: outer.request }, outer.clock),
    };
  }

  test("is two minutes by default, and all that a parent has left below one", () => {
    expect(openRequest({}).request.budgetMs()).toBe(120_000);
    expect(family().inner.events[0].budgetMs).toBe(3_599_400);
    expect(family({ budgetMs: 5000 }).inner.events[0].budgetMs).toBe(5000);
  });

  test("follows an extension of the parent, which a ceiling bounds", () => {
    const { clock, outer, inner } = family({}, { budgetMs: 1000, ceilingMs: 4000 });
    expect([outer.request.extend(10_000), inner.request.extend(10_000)]).toEqual([3000, 0]);
    clock.advance(60_000);
    expect(outer.events[1]).toMatchObject({ budgetMs: 4000, elapsedMs: 4000 });
    expect(inner.events[1]).toMatchObject({ budgetMs: 3400, elapsedMs: 3400 });
    expect(outer.records[1]).toMatchObject({ type: "extended", atMs: 600, byMs: 3000, budgetMs: 4000 });
  });

  test("stands still in a pause", () => {
    const { clock, request, summary } = openRequest({ budgetMs: 1000 });
    clock.advance(990);
    const resume = request.pause();
    clock.advance(12_000);
    resume();
    clock.advance(60_000);
    expect(summary()).toMatchObject({ stopReason: "time", elapsedMs: 13_000, pausedMs: 12_000 });
  });

  test("is as long as the parent's for a child that outlives it, and ends with a parent that is stopped", () => {
    const outlived = family({}, { budgetMs: 1000 });
    outlived.outer.request.settle("completed");
    outlived.clock.advance(60_000);
    expect(outlived.inner.summary()).toMatchObject({ stopReason: "time", elapsedMs: 1000 });
    expect(outlived.outer.summary().usageIncomplete).toBe(true);

    const stopped = family();
    stopped.outer.request.stop({ reason: "usd" });
    expect(stopped.inner.summary().stopReason).toBe("usd");
  });
});

describe("a sub-agent's spend counts once", () => {
  function withChild(parentStepId) {
    const outer = openRequest({});
    const tool = outer.request.start(TOOL);
    const { request } = openRequest({ parent: outer.request, parentStepId }, outer.clock);
    call(request, 1);
    call(request, 2);
    request.settle("completed");
    return { request: outer.request, tool, usd: () => outer.request.ledger.spent.usd };
  }
  const both = { inputTokens: 2, outputTokens: 4, cacheReadTokens: 6, cacheWriteTokens: 8, usd: 3 };
  const costAlone = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0, usd: 3 };

  test.for([
    ["its total, though another started it", 2, [both], 3],
    ["its cost alone", 2, [costAlone], 3],
    ["each of its calls", 2, [costing(2), costing(1)], 3],
    ["its total twice", 2, [both, both], 6],
    ["something else", 2, [costing(0.5)], 3.5],
    ["a part, and it is not known which tool started it", undefined, [costing(0.5)], 3],
    ["more, from the tool that started it", 1, [costing(5)], 5],
    ["parts of it, from the tool that started it", 1, [costing(0.5), costing(2.5), costing(0.25)], 3.25],
  ])("when a tool reports %s", ([, parentStepId, reports, total]) => {
    const { request, tool, usd } = withChild(parentStepId);
    for (const report of reports) request.spend(tool, report);
    expect(usd()).toBe(total);
  });
});

test("wrap-up keeps twice the slowest call's time and one call's spend from the children", () => {
  const { clock, request } = openRequest({ budgetMs: 60_000, limits: { usd: 1, modelCalls: 9 } });
  const plan = new WrapUp(request, 50);
  request.subscribe(plan);
  const step = request.start(MODEL);
  clock.advance(5000);
  request.spend(step, costing(0.3));
  request.end(step);

  expect(request.terms()).toMatchObject({ deadline: 48_800, limits: { usd: 0.7, modelCalls: 8 } });
  expect([plan.isAtMark(), plan.reserveReached("modelCalls")]).toEqual([false, undefined]);
  call(request, 0.2);
  expect([plan.isAtMark(), plan.reserveReached("modelCalls").reason]).toEqual([true, "usd"]);
  clock.advance(43_799);
  expect(plan.reserveReached("toolCalls")).toBeUndefined();
  clock.advance(1);
  expect(plan.reserveReached("toolCalls").reason).toBe("time");
});
