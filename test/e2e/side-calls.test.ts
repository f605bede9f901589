// Model calls through `ctx.modelRegistry`. Each call, Pi's own too, costs $0.11.
import { expect, test } from "vitest";
import { collector, describeEachPi, rpc, sandbox, sdkHost } from "../support/e2e.ts";
import {
  byTask,
  CALL_CUSTOM,
  customTool,
  EAGER_COMPACTION,
  extension,
  piUsage,
  SILENT,
} from "../support/fixtures.ts";

const ASIDE = `{ messages: [{ role: "user", content: "aside", timestamp: 0 }] }`;
const ASK = `ctx.modelRegistry.complete(ctx.model, ${ASIDE})`;
const USES_TOOL = byTask({ task: [CALL_CUSTOM] });

const stepsUsd = (box) => box.records("activity").reduce((sum, { usage }) => sum + (usage?.usd ?? 0), 0);

describeEachPi("a side call", (pi) => {
  // Its registry makes no calls.
  if (pi.version === "0.73.1") return void test.skip("needs a newer Pi");
  const isCurrent = pi.version === "1.12.0";

  test("is a step of its tool, with a span", async () => {
    const otlp = await collector();
    const env = { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url };
    const box = await sandbox(pi, { script: USES_TOOL, after: [customTool(`await ${ASK}`)], env });
    expect(await box.run(["-p", "task"])).toMatchObject({ code: 0, stderr: "" });

    expect(box.records("summary")).toMatchObject([
      { modelCalls: 3, usage: { usd: 0.33 }, usageIncomplete: false },
    ]);
    const tool = otlp.spans.find(({ name }) => name === "execute_tool custom");
    expect(otlp.spans.filter(({ parentSpanId }) => parentSpanId === tool.spanId)).toMatchObject([
      { name: "chat scripted", attributes: { "gen_ai.usage.cost": 0.11 } },
    ]);
    expect(otlp.total("pi.turn_budget.cost")).toBeCloseTo(0.33);
  });

  test.for([
    ["--usd 0.30", "usd"],
    ["--model-calls 3", "model_calls"],
  ])("in a loop is held to %s", async ([limit, reason]) => {
    const loop = customTool(`for (let i = 0; i < 50; i++) await ${ASK}`);
    const box = await sandbox(pi, { script: USES_TOOL, after: [loop] });
    expect(await box.run(["-p", `/budget ${limit}`, "task"])).toMatchObject({ code: 124 });
    expect(box.stopReasons()).toEqual([reason]);
    expect(box.model.requests).toHaveLength(3);
  });

  test("is cut at the deadline, though its caller gave it no signal", async () => {
    const script = byTask({ task: [CALL_CUSTOM], aside: [SILENT] });
    const box = await sandbox(pi, { script, after: [customTool(`await ${ASK}`)] });
    const client = rpc(box, ["--budget", "2s"]);
    await client.prompt("task");
    await box.settled();
    expect(box.model.requests[1].closedAt).toBeDefined();
    expect(box.records("summary")).toMatchObject([{ stopReason: "time", usageIncomplete: true }]);
    expect(box.records("activity").find(({ aside }) => aside)).toMatchObject({ failure: "aborted" });
  });

  test.for([
    ["one tool", [CALL_CUSTOM], 0.33],
    ["tools side by side", [{ tools: [...CALL_CUSTOM.tools, ...CALL_CUSTOM.tools] }], 0.44],
  ])("counts once when it is reported by %s", async ([, task, usd]) => {
    const reports = customTool(`({ usage } = await ${ASK})`);
    const box = await sandbox(pi, { script: byTask({ task }), after: [reports] });
    await box.run(["-p", "task"]);
    expect(box.records("summary")[0].usage.usd).toBe(usd);
    expect(stepsUsd(box)).toBeCloseTo(usd);
  });

  test("of a handler is not taken for what a later tool reports", async () => {
    const asks = extension(`pi.on("before_agent_start", async (_event, ctx) => void (await ${ASK}));`);
    const box = await sandbox(pi, { script: USES_TOOL, after: [asks, customTool(`usage = ${piUsage(1)}`)] });
    await box.run(["-p", "task"]);
    expect(box.records("summary")[0].usage.usd).toBe(1.33);
  });

  test.for(["before", "after"])("counts once as the compaction of an extension %s ours", async (order) => {
    const compacts = extension(`pi.on("session_before_compact", async ({ preparation }, ctx) =>
      ({ compaction: { ...preparation, summary: "short", usage: (await ${ASK}).usage } }));`);
    const script = byTask({ task: [{ usage: { input: 120_000, output: 0 } }] });
    const box = await sandbox(pi, { script, [order]: [compacts], settings: EAGER_COMPACTION });
    await box.run(["-p", "task"]);
    expect(box.entries().map(({ type }) => type)).toContain("compaction");
    expect(box.records("summary")[0].usage.usd).toBe(120.11);
  });

  test("after the answer is refused by a spent budget, and the request has completed", async () => {
    const titles = extension(
      `pi.on("agent_end", async (_event, ctx) => console.error((await ${ASK}).stopReason));`,
    );
    const box = await sandbox(pi, { after: [titles], env: { PI_TURN_BUDGET_MODEL_CALLS: "1" } });
    expect(await box.run(["-p", "task"])).toMatchObject({
      code: 0,
      stdout: "Done.\n",
      stderr: expect.stringMatching(/^(aborted|error)\n$/),
    });
    expect(box.model.requests).toHaveLength(1);
  });

  test("that throws is over at once", async () => {
    const careless = customTool(`await ctx.modelRegistry.complete(ctx.model, null).catch(() => {})`);
    const box = await sandbox(pi, { script: USES_TOOL, after: [careless] });
    expect(await box.run(["-p", "task"])).toMatchObject({ code: 0, stdout: "Done.\n" });
    expect(box.records("activity").find(({ aside }) => aside)).toMatchObject({ failure: "error" });
  });

  test("does not name the request's model", async () => {
    const otlp = await collector();
    const titles = extension(`pi.on("agent_end", async (_event, ctx) =>
      void (await ctx.modelRegistry.complete(ctx.modelRegistry.find("local", "unpriced"), ${ASIDE})));`);
    const box = await sandbox(pi, { after: [titles], env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url } });
    await box.run(["-p", "task"]);
    expect(otlp.spans.map(({ name }) => name)).toContain("chat unpriced");
    expect(otlp.requestSpans()[0].attributes["gen_ai.request.model"]).toBe("scripted");
  });

  test("between requests is charged to the caps, once", async () => {
    const report = isCurrent ? `pi.appendUsage({ kind: "ask", ...answer })` : "";
    const command = extension(`pi.registerCommand("ask", { async handler(reports, ctx) {
      const answer = await ${ASK}; if (reports) { ${report} } } });`);
    const box = await sandbox(pi, { after: [command], env: { PI_TURN_BUDGET_DAY_USD: "0.20" } });
    await box.run(["-p", "/ask", "/ask and report"]);
    expect(await box.run(["-p", "task"])).toMatchObject({
      code: 124,
      stderr: expect.stringContaining("with $0.22 spent"),
    });
  });

  test("counts in a host that starts no session", async () => {
    const box = await sandbox(pi, { bare: true });
    const { stdout } = await sdkHost(
      box,
      `const asks = (pi) => pi.on("agent_end", async (_event, ctx) => void (await ${ASK}));
      const session = await open([ours.turnBudget(), asks]);
      console.log((await kit.createAllowance().run(() => session.prompt("task"))).usage.usd);`,
    );
    expect(stdout).toBe("0.22\n");
  });

  if (!isCurrent) return;

  test("that streams is read whole by its caller", async () => {
    const streams =
      customTool(`for await (const { type } of ctx.modelRegistry.streamSimple(ctx.model, ${ASIDE}))
      if (type === "done") touch("done")`);
    const box = await sandbox(pi, { script: USES_TOOL, after: [streams] });
    await box.run(["-p", "task"]);
    expect(box.exists("done")).toBe(true);
    expect(box.records("summary")[0].usage.usd).toBe(0.33);
  });

  test("of a virtual model's router counts", async () => {
    const router = extension(`pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto",
      async route(_request, ctx) {
        const model = ctx.modelRegistry.find("local", "scripted");
        await ctx.modelRegistry.complete(model, ${ASIDE});
        return { model, thinkingLevel: "off" };
      } });`);
    const box = await sandbox(pi, { after: [router] });
    expect(await box.run(["--model", "router/auto", "-p", "task"])).toMatchObject({ code: 0 });
    expect(box.records("summary")).toMatchObject([{ modelCalls: 2, usage: { usd: 0.22 } }]);
  });

  const MODEL = `input: ["text"], cost: { input: 1, output: 1, cacheRead: 0, cacheWrite: 0 }, contextWindow: 100000`;

  test("that is Pi's own, passed on by an extension's provider, counts once", async () => {
    const provider = extension(`let registry;
      pi.on("session_start", (_event, ctx) => { registry = ctx.modelRegistry; });
      pi.registerProvider("relay", { api: "relay", baseUrl: "http://127.0.0.1", apiKey: "none",
        models: [{ id: "any", name: "any", reasoning: false, maxTokens: 1000, ${MODEL} }],
        streamSimple: (_model, context, { signal }) =>
          registry.streamSimple(registry.find("local", "scripted"), context, { signal }) });`);
    const box = await sandbox(pi, { after: [provider] });
    expect(await box.run(["--model", "relay/any", "-p", "task"])).toMatchObject({ code: 0, stderr: "" });
    expect(box.records("summary")).toMatchObject([{ modelCalls: 1, usage: { usd: 0.11 } }]);
  });

  test("of a code-mode script is checked each time, and counts once", async () => {
    const judge = extension(`pi.registerProvider("judge", { apiKey: "none",
      models: [{ type: "classifier", id: "one", name: "one", api: "judge", baseUrl: "http://127.0.0.1", ${MODEL} }],
      classifiers: { judge: { classify: async () =>
        ({ api: "judge", provider: "judge", model: "one", answers: {}, usage: ${piUsage(1)}, stopReason: "stop" }) } } });`);
    const code = `const questions = { ok: { type: "bool", instructions: "Is it?", criteria: { true: "yes", false: "no" } } };
      for (let i = 0; i < 100; i++) await models.classify({ provider: "judge", id: "one" }, { state: {}, questions });`;
    const script = [{ tools: [{ name: "codemode", args: { code } }] }];
    const box = await sandbox(pi, { script, after: [judge] });
    const exit = await box.run(["--tools", "codemode", "-p", "/budget --usd 2", "task"]);
    expect(exit.code, exit.stderr).toBe(124);
    expect(box.records("summary")).toMatchObject([{ stopReason: "usd", usage: { usd: 2.11 } }]);
    expect(stepsUsd(box)).toBeCloseTo(2.11);
  });
});
