import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { collector, describeEachPi, rpc, sandbox } from "../support/e2e.ts";
import { byTask, CALL_CUSTOM, childPi, customTool, extension, piUsage, SILENT } from "../support/fixtures.ts";
import { bash } from "../support/model.ts";

const TRACE_ID = "0af7651916cd43dd8448eb211c80319c";
const CALLER = `00-${TRACE_ID}-b7ad6b7169203331-01`;
const printVariables = (file) => `echo "$PI_TURN_BUDGET_DEADLINE|$TRACEPARENT" > ${file}`;
const read = (box, file) => readFileSync(join(box.cwd, file), "utf8").trim();
const toolSpan = (otlp) => otlp.spans.find(({ name }) => name.startsWith("execute_tool"));

describeEachPi("one deadline for the whole tree", (pi) => {
  test("a command gets the deadline and the span, and its text is unchanged", async () => {
    const otlp = await collector();
    const watcher = extension(`pi.on("tool_call", ({ input }) => writeFileSync("command", input.command));`);
    const env = { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url, TRACEPARENT: CALLER, TRACESTATE: "vendor=1" };
    const box = await sandbox(pi, { script: [bash(printVariables("seen"))], after: [watcher], env });
    await box.run(["-p", "task", "next"]);

    const spans = otlp.requestSpans();
    const child = { traceId: TRACE_ID, parentSpanId: "b7ad6b7169203331", traceState: "vendor=1" };
    expect(spans).toMatchObject([child, child]);
    expect(read(box, "seen")).toBe(
      `${box.events()[0].deadlineAt}|00-${TRACE_ID}-${toolSpan(otlp).spanId}-01`,
    );
    expect(read(box, "command")).toBe(printVariables("seen"));
    expect(box.events()[2].budgetMs).toBe(120_000);
  });

  test("a process that an extension's tool starts gets them too", async () => {
    const otlp = await collector();
    const spawns = customTool(`await pi.exec("sh", ["-c", ${JSON.stringify(printVariables("seen"))}])`);
    const box = await sandbox(pi, {
      script: [CALL_CUSTOM],
      after: [spawns],
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url },
    });
    await box.run(["-p", "task"]);
    const { traceId, spanId } = toolSpan(otlp);
    expect(read(box, "seen")).toBe(`${box.events()[0].deadlineAt}|00-${traceId}-${spanId}-01`);
  });

  test("a child Pi takes the earlier deadline, nests its trace, and is marked", async () => {
    const otlp = await collector();
    const child = bash(`${childPi(pi, "-p inner-task")}; sleep 30`);
    const script = (_request, index) => (index === 0 ? child : SILENT);
    const box = await sandbox(pi, { script, env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url } });
    expect(await box.run(["--budget", "6s", "-p", "task"])).toMatchObject({ code: 124 });
    // The child was killed before it could send, and may have held a claim when the parent left.
    await box.run(["-p", "/budget --model-calls 0", "deliver"]);

    const [outerArmed, innerArmed] = box.events();
    expect(Date.parse(innerArmed.deadlineAt)).toBeLessThanOrEqual(Date.parse(outerArmed.deadlineAt));
    const spanOf = ({ requestId }) =>
      otlp.requestSpans().find(({ attributes }) => attributes["pi.turn_budget.request_id"] === requestId);
    expect(spanOf(innerArmed)).toMatchObject({
      traceId: spanOf(outerArmed).traceId,
      parentSpanId: toolSpan(otlp).spanId,
      attributes: { "pi.turn_budget.nested": true, "pi.turn_budget.outcome": "expired" },
    });
    const outermost = { "pi.turn_budget.nested": false, "pi.turn_budget.outcome": "expired" };
    expect(otlp.total("pi.turn_budget.requests", outermost)).toBe(1);
  });

  test("an invalid TRACEPARENT is ignored", async () => {
    const otlp = await collector();
    const env = {
      OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url,
      TRACEPARENT: "00-nonsense",
    };
    const box = await sandbox(pi, { env });
    expect(await box.run(["-p", "task"])).toMatchObject({ code: 0, stderr: "" });
    expect(box.events()[0].budgetMs).toBe(120_000);
    expect(otlp.requestSpans()[0].parentSpanId).toBeUndefined();
  });

  test("a job's deadline that has passed refuses the request", async () => {
    const box = await sandbox(pi, { env: { PI_TURN_BUDGET_DEADLINE: "2020-01-01T00:00:00Z" } });
    expect(await box.run(["-p", "task"])).toMatchObject({
      code: 124,
      stderr: expect.stringContaining("The deadline of PI_TURN_BUDGET_DEADLINE has passed."),
    });
    expect([box.model.requests, box.events()]).toEqual([[], []]);
  });

  test("what a shell still holds of a request that is over is ignored, with its trace and its limits", async () => {
    const otlp = await collector();
    const script = [bash(`"${process.execPath}" -p "JSON.stringify(process.env)" > env`)];
    const box = await sandbox(pi, { script, env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url } });
    await box.run(["-p", "/budget 2s --model-calls 2", "task"]);
    await sleep(Date.parse(box.events()[0].deadlineAt) - Date.now() + 50);

    expect(await box.run(["-p", "later"], JSON.parse(read(box, "env")))).toMatchObject({
      code: 0,
      stderr: "",
    });
    expect(box.events()[2].budgetMs).toBe(120_000);
    expect(otlp.requestSpans()[1].parentSpanId).toBeUndefined();
    expect(box.records("opening")[1].nested).toBe(false);
  });

  test("a child gets all that its parent has left, unless it was given less itself", async () => {
    const children = ["", "PI_TURN_BUDGET_MS=7000", "PI_TURN_BUDGET_MS=9000000"].map(
      (env) => `${env} ${childPi(pi, "-p inner")}`,
    );
    const script = byTask({ outer: [bash(children.join("; "))] });
    const box = await sandbox(pi, { script, env: { PI_TURN_BUDGET_MS: "5000" } });
    box.write("agent/pi-turn-budget/settings.json", { budget: "6s", modelCalls: 0 });
    expect(await box.run(["--budget", "1h", "-p", "/budget --model-calls 9", "outer"])).toMatchObject({
      code: 0,
    });
    const nearlyAnHour = expect.closeTo(3_560_000, -4.9);
    expect(box.records("opening").map(({ budgetMs }) => budgetMs)).toEqual([
      3_600_000,
      nearlyAnHour,
      7000,
      nearlyAnHour,
    ]);
  });

  test("a child follows when its parent is extended", async () => {
    const waits = bash("touch running; until [ -e go ]; do sleep 0.05; done");
    const box = await sandbox(pi, {
      script: byTask({ outer: [bash(childPi(pi, "-p inner"))], inner: [waits] }),
    });
    const client = rpc(box, ["--budget", "8s"]);
    await client.prompt("outer");
    await expect.poll(() => box.exists("running")).toBe(true);
    await client.prompt("/budget +2m");
    await sleep(Date.parse(box.events()[0].deadlineAt) - Date.now() + 200);
    box.write("project/go", "");
    await box.settled(2);
    expect(box.stopReasons()).toEqual(["completed", "completed"]);
    expect(box.records("summary")[0].budgetMs).toBeGreaterThan(120_000);
  });

  test.for([
    ["before it has started", "true"],
    ["while it runs", "until [ -e running ]; do sleep 0.05; done"],
  ])("a background child whose parent ends %s has as long as the parent had", async ([, wait]) => {
    const background = `nohup ${childPi(pi, "-p inner")} </dev/null >/dev/null 2>&1 &`;
    const script = byTask({
      outer: [bash(`sleep 1; ${background} ${wait}`)],
      inner: [bash("touch running; sleep 30")],
    });
    const box = await sandbox(pi, { script });
    expect(await box.run(["--budget", "7s", "-p", "outer"])).toMatchObject({ code: 0 });
    await box.settled(2);
    expect(box.records("summary")[1]).toMatchObject({ stopReason: "time", budgetMs: 7000 });
  });
});

// A call uses 110 tokens and costs $0.11.
describeEachPi("one ledger for the whole tree", (pi) => {
  const ledgers = (box) => readdirSync(join(box.agentDir, "pi-turn-budget")).includes("ledgers");

  test("a request with no child and no limit makes no ledger, and a child's spend is its parent's", async () => {
    const box = await sandbox(pi, {
      script: byTask({ plain: [bash("true")], outer: [bash(childPi(pi, "-p inner"))] }),
    });
    await box.run(["-p", "plain"]);
    expect(ledgers(box)).toBe(false);
    await box.run(["-p", "outer"]);
    expect(box.records("summary").at(-1)).toMatchObject({
      modelCalls: 3,
      usage: { usd: 0.33 },
      usageIncomplete: false,
    });
  });

  test("a child spends from its parent's limit, and the parent's user and model hear why it stopped", async () => {
    const script = byTask({
      outer: [bash(`${childPi(pi, "-p inner")} >/dev/null 2>&1`)],
      inner: () => bash("true"),
    });
    const box = await sandbox(pi, { script });
    const { code, stderr } = await box.run(["-p", "/budget --model-calls 3", "outer"]);

    expect(code).toBe(124);
    expect(box.model.requests).toHaveLength(3);
    expect(box.stopReasons()).toEqual(["model_calls", "model_calls"]);
    expect(stderr).toContain("A sub-agent was stopped by its model calls budget");
    expect(JSON.stringify(box.entries())).toContain("[Turn budget] A sub-agent was stopped");
  });

  test("a child that is killed frees nothing, and leaves the total marked incomplete", async () => {
    const script = byTask({ outer: [bash(childPi(pi, "-p inner"))], inner: [bash("kill -KILL $PPID")] });
    const box = await sandbox(pi, { script });
    await box.run(["-p", "outer"]);
    expect(box.records("summary")).toMatchObject([
      { modelCalls: 3, usage: { usd: 0.33 }, usageIncomplete: true },
    ]);
  });

  const spawnsChild = `const { stdout } = await pi.exec(process.execPath, [${JSON.stringify(pi.cli)}, "--mode", "json", "inner"]);
    const { usage: spent } = stdout.trim().split("\\n").map((line) => JSON.parse(line)).findLast(({ type }) => type === "message_end").message`;
  const reports = {
    "on its result": "usage = spent",
    ...(pi.version === "1.12.0" && {
      "to the session": `pi.appendUsage({ kind: "subagent", provider: "local", model: "scripted", usage: spent })`,
    }),
  };

  test.for(Object.entries(reports))(
    "a child that its tool also reports %s counts once",
    async ([, report]) => {
      const box = await sandbox(pi, {
        script: byTask({ outer: [CALL_CUSTOM] }),
        after: [customTool(`${spawnsChild}; ${report}`)],
      });
      await box.run(["-p", "outer"]);
      expect(box.records("summary").map(({ usage }) => usage.usd)).toEqual([0.11, 0.33]);
      expect(box.records("activity").filter(({ usage }) => usage)).toHaveLength(3);
    },
  );

  test("a tool's report is not taken for the child of a command beside it", async () => {
    const batch = { tools: [...CALL_CUSTOM.tools, ...bash(`${childPi(pi, "-p inner")}; touch done`).tools] };
    const paid = customTool(`while (!existsSync("done")) await sleep(50); usage = ${piUsage(1)}`);
    const box = await sandbox(pi, { script: byTask({ outer: [batch] }), after: [paid] });
    await box.run(["-p", "outer"]);
    expect(box.records("summary").at(-1).usage.usd).toBe(1.33);
  });

  test("a sub-agent in the same process spends from the same limit, under the tool that started it", async () => {
    const otlp = await collector();
    const subAgent = customTool(`
      const sdk = await import(${JSON.stringify(pi.sdk)});
      await (await sdk.createAgentSession({ sessionManager: sdk.SessionManager.inMemory() })).session.prompt("inner")`);
    const script = byTask({ outer: [CALL_CUSTOM], inner: () => bash("true") });
    const box = await sandbox(pi, {
      script,
      after: [subAgent],
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url },
    });

    expect(await box.run(["-p", "/budget --model-calls 3", "outer"])).toMatchObject({ code: 124 });
    expect(box.model.requests).toHaveLength(3);
    expect(otlp.requestSpans()).toMatchObject([
      {
        parentSpanId: otlp.spans.find(({ name }) => name === "execute_tool custom").spanId,
        attributes: { "pi.turn_budget.nested": true },
      },
      { attributes: { "pi.turn_budget.total_cost_usd": 0.33 } },
    ]);
  });
});
