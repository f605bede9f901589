import { visibleWidth } from "@earendil-works/pi-tui";
import fc from "fast-check";
import * as v from "valibot";
import { expect, test } from "vitest";
import { ReceiptSchema } from "../../src/store/receipt.ts";
import { MOST_ROWS, StepLog } from "../../src/store/step-log.ts";
import { HELP } from "../../src/views/help.ts";
import { describeReceipt } from "../../src/views/receipt.ts";
import { costing, openRequest } from "../support/requests.ts";

/** Plays a request, and gives its receipt as it would be read back. */
function play(budgetMs, script) {
  const opened = openRequest({ budgetMs });
  const { request, clock } = opened;
  const log = new StepLog();
  let summed;
  request.subscribe({
    onRecord(record) {
      log.hear(record);
      if (record.type === "summary") summed = log.sumUp(request, record);
    },
  });
  function step(description, ms, during = () => {}) {
    const started = request.observe(description);
    during(started);
    clock.advance(ms);
    request.end(started);
  }
  const model = (ms, usd = 0) =>
    step({ kind: "model", name: "m" }, ms, (call) => request.spend(call, costing(usd)));
  const tool = (name, ms, more, during) => step({ kind: "tool", name, ...more }, ms, during);
  script({ ...opened, step, model, tool });
  request.settle("completed");
  return { ...summed, receipt: v.parse(ReceiptSchema, JSON.parse(JSON.stringify(summed.receipt))) };
}

const expired = () =>
  play(18_000, ({ model, tool }) => {
    model(3800, 0.06);
    tool("read", 100, { callId: "a" });
    model(4700, 0.08);
    tool("write", 0, { callId: "b" });
    tool("bash", 20_000, { callId: "b" });
  }).receipt;

const content = {
  subjects: new Map(Object.entries({ a: ["src/cart.js"], b: ["src/cart.js", "npm test"] })),
  edited: ["src/cart.js"],
};

test("draws a stop as a waterfall, and tells apart two calls with one ID", () => {
  expect(describeReceipt(expired(), { content })).toEqual([
    "✗ Out of time: 18s of 18s · $0.14 · edited src/cart.js",
    "  █████                    3.8s model",
    "       █                   0.1s read src/cart.js",
    "       ██████              4.7s model",
    "             █             0.0s write src/cart.js",
    "             █████████████ 9.4s bash npm test  ← cut",
  ]);
  expect(describeReceipt(expired(), { content, width: 45 })).toEqual([
    "✗ Out of time: 18s of 18s · $0.14",
    "  edited src/cart.js",
    "  ██         3.8s model",
    "    █        0.1s read src/cart.js",
    "    ███      4.7s model",
    "       █     0.0s write src/cart.js",
    "       █████ 9.4s bash npm test  ← cut",
  ]);
});

test("closed, it is one line, with the time on the clock", () => {
  const { receipt, times } = play(10_000, ({ request, step, tool }) => {
    tool("bash", 2000, {}, () => {
      const resume = request.pause();
      step({ kind: "wait", name: "confirm" }, 60_000);
      resume();
    });
    request.extend(5000);
  });
  expect(describeReceipt(receipt, { open: false })).toEqual([
    "✓ Done: 2s of 15s · extended by 5s · paused 1m 00s",
  ]);
  expect(times.byTool).toEqual([["bash", 2000]]);
});

test("nested tools and sub-agents are under their callers, with what they cost", () => {
  const { receipt } = play(60_000, ({ request, clock, tool }) => {
    tool("script", 1000, {}, ({ stepId }) => {
      request.report({ name: "m", parentStepId: stepId }, costing(0.5));
      tool("delegate", 0, { parentStepId: stepId }, (delegate) => {
        const child = openRequest(
          { name: "scout", parent: request, parentStepId: delegate.stepId },
          clock,
        ).request;
        openRequest({ name: "helper", parent: child, budgetMs: 1000 }, clock);
        child.report({ name: "m" }, costing(0.25));
        clock.advance(2000);
        child.settle("completed");
      });
    });
  });
  expect(describeReceipt(receipt).map((line) => line.replace(/^[ █]+/, ""))).toEqual([
    "✓ Done: 3s of 1m · $0.75",
    "3.0s script · $0.50",
    "2.0s   delegate",
    "2.0s     agent scout · $0.25",
    "1.0s       agent helper  ← cut",
  ]);
});

test("3,000 steps keep the longest and the one that was cut, and fold the rest", () => {
  const { receipt } = play(2999 + 5000, ({ tool }) => {
    for (let index = 0; index < 2998; index++) tool("quick", 1);
    tool("slow", 5000);
    tool("last", 10);
  });
  const lines = describeReceipt(receipt);
  expect(lines).toHaveLength(MOST_ROWS + 2);
  expect(lines.slice(-3).join("\n")).toMatch(/5\.0s slow\n.* last {2}← cut\n {2}… and 2984 shorter steps$/);
  expect(JSON.stringify(receipt).length).toBeLessThan(2500);
});

test("parallel calls of a tool count once in its time", () => {
  const { times } = play(10_000, ({ tool }) => tool("bash", 1000, {}, () => tool("bash", 2000)));
  expect(times.byTool).toEqual([["bash", 3000]]);
});

test("whatever the commands hold, no line is too wide for Pi, or acts on the terminal", () => {
  const receipt = { ...expired(), traceId: "f".repeat(32) };
  const text = fc.oneof(
    ...["grapheme", "binary", "binary-ascii"].map((unit) => fc.string({ unit, size: "medium" })),
  );
  fc.assert(
    fc.property(text, fc.integer({ min: 0, max: 160 }), fc.boolean(), (subject, width, open) => {
      const content = { subjects: new Map([["b", [subject, subject]]]), edited: [subject] };
      for (const line of describeReceipt(receipt, { content, width, open })) {
        expect(visibleWidth(line)).toBeLessThanOrEqual(width);
        expect(line).not.toMatch(/\p{Cc}/u);
      }
    }),
    { numRuns: 500 },
  );
});

test("the help fits a narrow pane", () => {
  expect(HELP.length).toBeLessThanOrEqual(16);
  expect(HELP.filter((line) => line.length > 43)).toEqual([]);
});
