import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { collector, describeEachPi, sandbox, sdkHost } from "../support/e2e.ts";
import { byTask, CALL_CUSTOM, childPi, SILENT } from "../support/fixtures.ts";
import { bash } from "../support/model.ts";
import { ROOT } from "../support/pi.ts";

const TRACE_ID = "0af7651916cd43dd8448eb211c80319c";
const PARENT_ID = "b7ad6b7169203331";
const from = (path) => JSON.stringify(join(ROOT, path));
const API = `(await import("node:module")).createRequire(${from("package.json")})("@opentelemetry/api")`;

/** Runs a host, and gives what it passed to `report`. */
async function host(box, body, env) {
  const exit = await sdkHost(
    box,
    `const report = (data) => console.log(JSON.stringify(data));\n${body}`,
    env,
  );
  expect(exit.code, exit.stderr).toBe(0);
  return { ...exit, reported: JSON.parse(exit.stdout) };
}

describeEachPi("an allowance around prompt()", (pi) => {
  test("gives it limits, an ID, attributes and a parent trace, and returns its result", async () => {
    const otlp = await collector();
    const box = await sandbox(pi, {
      script: () => bash("true"),
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url },
    });
    const { reported } = await host(
      box,
      `const session = await open();
      const tenant = kit.createAllowance({ usd: 0.2, attributes: { tenant: "a" } });
      const call = () => kit.createAllowance({ parent: tenant, budgetMs: 600_000, correlationId: "call-1", traceparent: "00-${TRACE_ID}-${PARENT_ID}-01" });
      report([await call().run(() => session.prompt("task").then(() => "returned")), await call().run(() => session.prompt("again"))]);`,
    );

    const request = {
      requestId: box.events()[0].requestId,
      correlationId: "call-1",
      traceId: TRACE_ID,
      stopReason: "usd",
    };
    expect(reported).toMatchObject([
      { value: "returned", stopReason: "usd", usage: { usd: 0.22 }, requests: [request] },
      {
        stopReason: "refused",
        usage: { usd: 0 },
        requests: [{ stopReason: "refused", correlationId: "call-1" }],
      },
    ]);
    expect(reported[0].requests[0].budgetMs).toBeGreaterThan(500_000);
    expect(box.model.requests).toHaveLength(2);
    expect(otlp.requestSpans()).toMatchObject([
      { traceId: TRACE_ID, parentSpanId: PARENT_ID, attributes: { tenant: "a" } },
    ]);
  });

  test("counts its time from its creation, and leaves the session ready for the next prompt", async () => {
    const box = await sandbox(pi, { script: [SILENT] });
    const { reported } = await host(
      box,
      `const session = await open();
      const call = kit.createAllowance({ budgetMs: 2500 });
      await new Promise((resolve) => setTimeout(resolve, 500));
      const results = [];
      for (const allowance of [call, call, kit.createAllowance()]) results.push(await allowance.run(() => session.prompt("task")));
      report(results);`,
    );
    expect(reported.map(({ stopReason }) => stopReason)).toEqual(["time", "refused", "completed"]);
    expect(reported[0].requests[0].budgetMs).toBeLessThanOrEqual(2001);
  });

  test("gives a session that is disposed of in mid-request its terminal event and its span", async () => {
    const otlp = await collector();
    const box = await sandbox(pi, {
      script: [{ delayMs: 2500 }],
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url },
    });
    const { reported } = await host(
      box,
      `const session = await open();
      const events = [];
      session.subscribe(({ type }) => type === "turn_start" && setTimeout(() => session.dispose(), 200));
      const { requests } = await kit.createAllowance({ onEvent: ({ eventType }) => events.push(eventType) }).run(() => session.prompt("task"));
      report({ events, requests });`,
    );
    expect(reported).toMatchObject({
      events: ["pi-turn-budget:armed", "pi-turn-budget:released"],
      requests: [{ stopReason: "shutdown" }],
    });
    expect(otlp.requestSpans()).toHaveLength(1);
  });

  test("keeps two hundred sessions at once apart", { timeout: 180_000 }, async () => {
    const box = await sandbox(pi, {
      bare: true,
      script: ({ text }) => ({
        delayMs: 200,
        usage: { input: Number(/task-(\d+)/.exec(text)[1]), output: 1 },
      }),
    });
    const { reported, stderr } = await host(
      box,
      `const sessions = [];
      for (let i = 0; i < 200; i++) sessions.push(await open([ours.turnBudget()], { noExtensions: true }, { sessionManager: pi.SessionManager.inMemory() }));
      const tenant = kit.createAllowance({ usd: 1000, signal: new AbortController().signal });
      const calls = await Promise.all(sessions.map((session, i) =>
        kit.createAllowance({ parent: tenant, correlationId: "call-" + i }).run(() => session.prompt("task-" + i))));
      report({ calls, total: tenant.usage() });`,
    );
    expect(stderr).toBe("");
    expect(reported.calls).toMatchObject(
      Array.from({ length: 200 }, (_, i) => ({
        usage: { inputTokens: i },
        requests: [{ correlationId: `call-${i}`, stopReason: "completed", modelCalls: 1 }],
      })),
    );
    expect(reported.total.inputTokens).toBe((199 * 200) / 2);
  });
});

describeEachPi("a host", (pi) => {
  test("has options that no prompt can lift", async () => {
    const box = await sandbox(pi, { script: () => bash("true") });
    await sdkHost(
      box,
      `const session = await open([ours.turnBudget({ budgetMs: 30_000, usd: 0.001 })]);
      await session.prompt("/budget 10h --usd 1000");
      await session.prompt("task");`,
    );
    expect(box.records("summary")).toMatchObject([{ budgetMs: 30_000, stopReason: "usd", modelCalls: 1 }]);
  });

  test("keeps its user's limits inside a withBudget, and hears of a mistyped option", async () => {
    const box = await sandbox(pi, { script: () => bash("true"), env: { PI_TURN_BUDGET_USD: "0.20" } });
    const { reported } = await host(
      box,
      `const session = await open();
      await kit.withBudget({ budgetMs: 30_000 }, () => session.prompt("task"));
      try { ours.turnBudget({ maxUsd: 1 }); } catch ({ message }) { report(message); }`,
    );
    expect(box.stopReasons()).toEqual(["usd"]);
    expect(reported).toMatch(/^The option maxUsd is not one of budgetMs, usd/);
  });

  test("keeps its environment, and one line passes each session's scope to its commands", async () => {
    const otlp = await collector();
    const script = byTask({
      outer: [bash(`echo $PI_TURN_BUDGET_PARENT > parent; ${childPi(pi, "-p inner")}`)],
    });
    const box = await sandbox(pi, { script, env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url } });
    const { reported } = await host(
      box,
      `const before = JSON.stringify(process.env);
      let touched = false;
      const budget = ours.turnBudget();
      const session = await open([budget], {}, { customTools: [pi.createBashTool(process.cwd(), { spawnHook: budget.spawnHook })] });
      session.subscribe(() => { touched ||= JSON.stringify(process.env) !== before; });
      const result = await kit.createAllowance({ modelCalls: 3 }).run(() => session.prompt("outer"));
      report({ touched, ...result });`,
    );
    const requestId = readFileSync(join(box.cwd, "parent"), "utf8").trim();
    expect(reported).toMatchObject({
      touched: false,
      modelCalls: 3,
      requests: [{ requestId, usage: { usd: 0.33 } }],
    });
    expect(otlp.requestSpans()[0].parentSpanId).toBe(
      otlp.spans.find(({ name }) => name === "execute_tool bash").spanId,
    );
  });

  test("can route its notices, which otherwise name their request", async () => {
    const box = await sandbox(pi, { script: () => bash("true") });
    const { reported, stderr } = await host(
      box,
      `const notices = [];
      for (const options of [{ correlationId: "routed", onNotice: (notice) => notices.push(notice) }, { correlationId: "plain" }])
        await (await open([ours.turnBudget({ modelCalls: 1, ...options })])).prompt("task");
      report(notices);`,
    );
    const [routed, plain] = box.records("summary").map(({ requestId }) => requestId);
    expect(reported).toEqual([
      {
        requestId: routed,
        correlationId: "routed",
        level: "warning",
        text: expect.stringContaining("1 model call"),
      },
    ]);
    expect(stderr).toMatch(new RegExp(`^\\[plain ${plain}\\] Turn budget reached [^\\n]*\\n$`));
  });

  test("gets a parent trace from the built-in exporter too", async () => {
    const otlp = await collector();
    const box = await sandbox(pi, { env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url } });
    await sdkHost(
      box,
      `const { trace, ROOT_CONTEXT } = ${API};
      const parent = trace.setSpanContext(ROOT_CONTEXT, { traceId: "${TRACE_ID}", spanId: "${PARENT_ID}", traceFlags: 1 });
      await (await open([ours.otelExport({ parent })])).prompt("task");`,
    );
    expect(otlp.requestSpans()).toMatchObject([{ traceId: TRACE_ID, parentSpanId: PARENT_ID }]);
  });

  test("can put a tool's spans and sub-agents under that tool's call", async () => {
    const otlp = await collector();
    const box = await sandbox(pi, {
      bare: true,
      script: byTask({ outer: [CALL_CUSTOM] }),
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url },
    });
    const { reported } = await host(
      box,
      `await import(${from("node_modules/tsx/dist/loader.mjs")});
      const { tracer, provider } = await import(${from("examples/sdk-host/tracing.ts")});
      const budget = ours.turnBudget();
      const execute = (toolCallId) => budget.inToolCall(toolCallId, async () => {
        tracer.startSpan("query").end();
        await (await open([ours.turnBudget()])).prompt("inner");
        return { content: [], details: {} };
      });
      const customTools = [{ name: "custom", label: "custom", description: "custom", parameters: { type: "object" }, execute }];
      const session = await open([budget, ours.otelExport({ tracer })], {}, { customTools });
      report(await kit.createAllowance().run(() => session.prompt("outer")));
      await provider.shutdown();`,
    );
    const { spanId } = otlp.spans.find(({ name }) => name === "execute_tool custom");
    expect(otlp.spans.filter(({ parentSpanId }) => parentSpanId === spanId).map(({ name }) => name)).toEqual([
      "query",
      "invoke_agent pi",
    ]);
    expect(reported.requests).toMatchObject([{ modelCalls: 3 }]);
  });
});
