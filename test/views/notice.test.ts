import { expect, test } from "vitest";
import { stopNotice } from "../../src/views/notice.ts";
import { costing, openRequest } from "../support/requests.ts";

const notice = ({ request, summary }, circumstances) =>
  stopNotice(request, summary(), { reader: "user", ceiling: {}, background: [], ...circumstances });

test("the notice splits the time, counting parallel tools once and a dialog as waiting", () => {
  const opened = openRequest({ budgetMs: 30_000 });
  const { clock, request } = opened;
  clock.advance(40);
  const model = request.start({ kind: "model", name: "m" });
  clock.advance(4040);
  request.spend(model, costing(0.14));
  request.end(model);
  request.start({ kind: "tool", name: "bash" });
  const dialog = request.observe({ kind: "wait", name: "confirm" });
  clock.advance(2040);
  request.end(dialog);
  request.start({ kind: "tool", name: "read" });
  clock.advance(60_000);

  expect(notice(opened, { ranTool: true })).toEqual([
    "Turn budget of 30s expired.",
    "Of 30s: model 4s, tools 23.9s, waiting for you 2.1s, other 0s.",
    "Spent: $0.14, 10 tokens, 2 tool calls, 1 model call.",
    "Running at the deadline: tool bash (25.9s), tool read (23.9s).",
    "Side effects may already have happened.",
    "To continue, ask for a smaller step, or type: /budget continue 1m",
  ]);
});

test("the budget that expired is the one that was given, however long the clock stood still", () => {
  const opened = openRequest({ budgetMs: 30_000 });
  const resume = opened.request.pause();
  opened.clock.advance(600_026);
  resume();
  opened.clock.advance(30_000);
  const lines = notice(opened);
  expect(lines[0]).toBe("Turn budget of 30s expired.");
  expect(lines.at(-1)).toMatch(/continue 1m$/);
});

test.for([
  [{ reader: "script", sessionId: "s1" }, 'or run: pi --session s1 -p "/budget continue 1m"'],
  [{ reader: "script" }, "To allow more, raise PI_TURN_BUDGET_MS."],
  [{ reader: "host" }, "or raise the option budgetMs."],
  [{ ceiling: { budgetMs: 1000 } }, "or raise the option budgetMs."],
])("%j is told what it can do", ([circumstances, advice]) => {
  const opened = openRequest({ budgetMs: 1000 });
  opened.clock.advance(1000);
  expect(notice(opened, circumstances).at(-1)).toContain(advice);
});

test("a stop by a limit gives the limit, the spend, and an amount to type", () => {
  const opened = openRequest({ limits: { usd: 0.5 } });
  opened.request.report({ name: "m" }, costing(0.621));
  opened.request.admit("modelCalls");
  expect(notice(opened).toSpliced(1, 1)).toEqual([
    "Turn budget reached its limit of $0.50.",
    "Spent: $0.621, 10 tokens, 0 tool calls, 0 model calls.",
    "To continue, ask for a smaller step, or type: /budget continue --usd 1.25",
  ]);
});

test("a child's notice names its parent's budget", () => {
  const parent = openRequest({ limits: { modelCalls: 0 } });
  const child = openRequest({ parent: parent.request }, parent.clock);
  child.request.admit("modelCalls");
  expect(notice(child).toSpliced(1, 2)).toEqual([
    "Turn budget reached the parent request's limit of 0 model calls.",
    "To go on, give the parent request a larger budget.",
  ]);
});
