import { setTimeout as sleep } from "node:timers/promises";
import { context, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { traceBudgets } from "../../exporters/otel/index.ts";
import { BudgetExceeded, createAllowance, parseBudgetEvent, withBudget } from "../../src/index.ts";

const GPT = { provider: "openai", name: "gpt" };
const never = () => new Promise(() => {});
const ask = (budget, usd = 0.01) =>
  budget.model(GPT, (step) => step.usage({ inputTokens: 900, outputTokens: 40, usd }));

async function askForever(budget) {
  for (;;) await ask(budget);
}

function stubEnv(env) {
  onTestFinished(() => vi.unstubAllEnvs());
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
}

function hostTracer() {
  const exporter = new InMemorySpanExporter();
  const tracer = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer(
    "host",
  );
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  onTestFinished(traceBudgets({ tracer }));
  onTestFinished(() => context.disable());
  const spans = () => exporter.getFinishedSpans();
  const nameOf = (id) => spans().find((span) => span.spanContext().spanId === id)?.name;
  const parents = () =>
    Object.fromEntries(
      spans().map(({ name, parentSpanContext }) => [name, nameOf(parentSpanContext?.spanId)]),
    );
  return { tracer, spans, parents };
}

describe("withBudget", () => {
  test("gives the value, the totals and the v1 events", async () => {
    const events = [];
    const result = await withBudget(
      { correlationId: "c", usd: undefined, onEvent: (event) => events.push(event) },
      async (budget) => {
        await ask(budget);
        return budget.tool("search", () => sleep(20, "found"));
      },
    );

    expect(result).toEqual({
      value: "found",
      requestId: events[0].requestId,
      correlationId: "c",
      stopReason: "completed",
      budgetMs: 120_000,
      elapsedMs: events[1].elapsedMs,
      split: {
        modelMs: expect.any(Number),
        toolMs: expect.toSatisfy((ms) => ms >= 18),
        waitMs: 0,
        otherMs: expect.any(Number),
      },
      usage: { inputTokens: 900, outputTokens: 40, cacheReadTokens: 0, cacheWriteTokens: 0, usd: 0.01 },
      usageIncomplete: false,
      modelCalls: 1,
      toolCalls: 1,
    });
    expect(events.map((event) => parseBudgetEvent(event).event.eventType)).toEqual([
      "pi-turn-budget:armed",
      "pi-turn-budget:released",
    ]);
  });

  test("resolves at the deadline though the work ignores its signal, and admits no later step", async () => {
    let held;
    const result = await withBudget({ budgetMs: 50 }, (budget) => {
      held = budget;
      return budget.model(GPT, never);
    });
    expect(result).toMatchObject({ stopReason: "time", usageIncomplete: true });
    expect(held.signal.reason).toBeInstanceOf(BudgetExceeded);
    await expect(held.tool("late", () => {})).rejects.toMatchObject({
      name: "BudgetExceeded",
      stopReason: "time",
    });
  });

  test("keeps what the work returns as it is stopped", async () => {
    const timedOut = await withBudget({ budgetMs: 50 }, ({ signal }) =>
      sleep(60_000, "all", { signal }).catch(() => "part"),
    );
    const spent = await withBudget({ usd: 0.03 }, (budget) =>
      askForever(budget).catch((error) => error instanceof BudgetExceeded),
    );
    expect([timedOut, spent]).toMatchObject([
      { value: "part", stopReason: "time" },
      { value: true, stopReason: "usd", modelCalls: 3 },
    ]);
  });

  test("stops under a spend limit that a model step does not report to", async () => {
    const work = async (budget) => {
      await budget.model(GPT, () => {});
      return ask(budget).catch(({ message }) => message);
    };
    expect(await withBudget({ tokens: 1000 }, work)).toMatchObject({
      stopReason: "tokens",
      value: "The tokens limit cannot be measured: gpt did not call step.usage().",
    });
    expect(await withBudget({}, work)).toMatchObject({ stopReason: "completed", usageIncomplete: true });
  });

  test("is stopped by a dollar limit if a step reports tokens alone, even when it needs no other", async () => {
    const tokensAlone = (budget) => budget.model(GPT, (step) => step.usage({ inputTokens: 5 }) ?? "answer");
    expect(await withBudget({ usd: 1 }, tokensAlone)).toMatchObject({
      value: "answer",
      stopReason: "usd",
      usageIncomplete: true,
    });
    expect(await withBudget({ tokens: 9 }, tokensAlone)).toMatchObject({
      stopReason: "completed",
      usageIncomplete: false,
    });
  });

  test("resolves though the work retries every error at once", async () => {
    let over = false;
    const result = await withBudget({ modelCalls: 1 }, async (budget) => {
      while (!over) await ask(budget).catch(() => {});
    });
    over = true;
    expect(result.stopReason).toBe("model_calls");
  });

  test("holds background work to its own limits after the deadline of the request that left it", async () => {
    let background;
    await withBudget({ budgetMs: 2000 }, async () => {
      await sleep(1000);
      background = createAllowance({ usd: 0.02 }).run(async () => {
        await sleep(1050);
        return withBudget({}, askForever);
      });
    });
    expect((await background).value).toMatchObject({ stopReason: "usd", modelCalls: 2 });
  });

  test("follows the caller's signal, and runs nothing under one that is aborted", async () => {
    expect(await withBudget({ signal: AbortSignal.timeout(20) }, never)).toMatchObject({
      stopReason: "aborted",
    });
    const work = vi.fn();
    expect(await withBudget({ signal: AbortSignal.abort() }, work)).toMatchObject({ stopReason: "aborted" });
    expect(work).not.toHaveBeenCalled();
  });

  test.for([
    [{ budgetMs: 0 }, "The option budgetMs must be a whole number above 0, not 0."],
    [{ usd: "5" }, 'The option usd must be a number of 0 or more, not "5".'],
    [{ timeoutMs: 5 }, /^The option timeoutMs is not one of name, budgetMs, /],
    [{ traceparent: "00-1-2-01" }, /traceparent must be a W3C/],
    [{ parent: {} }, /parent must be an allowance/],
    [{ attributes: { list: [] } }, /attributes must be/],
    [null, "The options must be an object."],
  ])("throws at once for %j", ([options, message]) => {
    expect(() => withBudget(options, never)).toThrow(message);
    expect(() => createAllowance(options)).toThrow(message);
  });

  test("refuses a usage that would make a limit meaningless", async () => {
    for (const usage of [{ usd: Number.NaN }, { cost: 1 }]) {
      await expect(
        withBudget({}, (budget) => budget.model(GPT, (step) => step.usage(usage))),
      ).rejects.toThrow(TypeError);
    }
  });

  test("inherits a deadline and a trace, and is refused past that deadline", async () => {
    stubEnv({
      PI_TURN_BUDGET_DEADLINE: String(Date.now() + 3_600_000),
      TRACEPARENT: `00-${"1".repeat(32)}-${"2".repeat(16)}-01`,
    });
    const { spans } = hostTracer();
    expect(await withBudget({}, () => {})).toMatchObject({
      budgetMs: expect.closeTo(3_600_000, -4),
      traceId: "1".repeat(32),
    });
    expect(spans()[0].parentSpanContext.spanId).toBe("2".repeat(16));

    stubEnv({ PI_TURN_BUDGET_DEADLINE: "2020-01-01T00:00:00Z" });
    expect(await withBudget({}, never)).toMatchObject({ stopReason: "refused" });
  });

  test("refuses a nested request that runaway work starts after the deadline", async () => {
    let late;
    await withBudget({ budgetMs: 20 }, () => {
      late = sleep(80).then(() => withBudget({}, () => "ran"));
      return late;
    });
    expect((await late).stopReason).toBe("refused");
  });
});

describe("with a host's tracer", () => {
  test("steps, nested tools, sub-agents and the host's own spans make one tree", async () => {
    const { tracer, parents, spans } = hostTracer();
    const result = await tracer.startActiveSpan("handler", (span) =>
      withBudget({ name: "triage" }, (budget) =>
        budget.tool("outer", async () => {
          await budget.tool("inner", () => tracer.startSpan("query").end());
          await withBudget({ name: "helper" }, ask);
        }),
      ).finally(() => span.end()),
    );

    expect(parents()).toEqual({
      "invoke_agent triage": "handler",
      "execute_tool outer": "invoke_agent triage",
      "execute_tool inner": "execute_tool outer",
      query: "execute_tool inner",
      "invoke_agent helper": "execute_tool outer",
      "chat gpt": "invoke_agent helper",
    });
    expect(result).toMatchObject({
      traceId: spans()[0].spanContext().traceId,
      modelCalls: 1,
      usage: { usd: 0.01 },
    });
    expect(trace.getActiveSpan()).toBeUndefined();
  });

  test("an error of the work's own is rethrown, and its span is an error without its text", async () => {
    const { spans } = hostTracer();
    const error = new Error("secret");
    await expect(withBudget({}, (budget) => budget.tool("t", () => Promise.reject(error)))).rejects.toBe(
      error,
    );
    expect(spans()).toMatchObject([
      { status: { code: 2 }, attributes: { "error.type": "tool_error" } },
      { status: { code: 2, message: "the work failed" }, attributes: { "error.type": "work_error" } },
    ]);
  });
});

describe("an allowance", () => {
  test("is shared by requests in turn and at once, whether it is their parent or around them", async () => {
    const tenant = createAllowance({ modelCalls: 7 });
    const first = await withBudget({ parent: tenant }, ask);
    const { requests, stopReason, modelCalls } = await tenant.run(() =>
      Promise.all([1, 2, 3].map(() => withBudget({}, askForever))),
    );
    expect([first.modelCalls, modelCalls, stopReason, requests.length]).toEqual([1, 6, "model_calls", 3]);
    expect(tenant.usage().usd).toBe(0.07);
    expect(await withBudget({ parent: tenant }, ask)).toMatchObject({ stopReason: "refused" });
  });

  test("is not escaped by naming another parent, and is charged once however often it is named", async () => {
    const [outer, other] = [createAllowance({ modelCalls: 2 }), createAllowance()];
    await outer.run(() => other.run(() => withBudget({ parent: other }, askForever)));
    expect([outer.usage().usd, other.usage().usd]).toEqual([0.02, 0.02]);
  });

  test("holds for a request that names the request around it as its parent", async () => {
    const tenant = createAllowance({ usd: 0.02 });
    await withBudget({}, (budget) => tenant.run(() => withBudget({ parent: budget }, askForever)));
    expect(tenant.usage().usd).toBe(0.02);
  });

  test("that is over holds what it left behind, but not another tenant's work", async () => {
    let later;
    await createAllowance({ modelCalls: 0 }).run(() => {
      later = sleep(20).then(() =>
        Promise.all([withBudget({}, ask), withBudget({ parent: createAllowance() }, ask)]),
      );
    });
    expect(await later).toMatchObject([
      { stopReason: "refused", refusedFor: "model_calls" },
      { stopReason: "completed" },
    ]);
  });

  test("waits for a request that its work left running, and rethrows the work's error", async () => {
    const { requests } = await createAllowance().run(() => void withBudget({}, () => sleep(30)));
    expect(requests).toMatchObject([{ stopReason: "completed" }]);
    await expect(createAllowance().run(() => Promise.reject(new Error("own")))).rejects.toThrow("own");
  });

  test("returns after its deadline or its signal though the work does not", async () => {
    const stopped = [{ budgetMs: 30 }, { signal: AbortSignal.timeout(30) }].map((options) =>
      createAllowance(options).run(never),
    );
    expect(await Promise.all(stopped)).toMatchObject([{ stopReason: "time" }, { stopReason: "aborted" }]);
  });
});
