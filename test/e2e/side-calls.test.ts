// Model calls through `ctx.modelRegistry`. Each call, Pi's own too, costs $0.11.
import { expect, test } from "vitest";
import { collector, describeEachPi, rpc, sandbox, sdkHost } from "../support/e2e.ts";
import {
  byTask,
  CALL_CUSTOM,
  customTool,
  EAGER_COMPACTION,
  extension,
  isSummaryRequest,
  piUsage,
  SILENT,
} from "../support/fixtures.ts";
import { bash } from "../support/model.ts";

const ASIDE = `{ messages: [{ role: "user", content: "aside", timestamp: 0 }] }`;
const ASK = `ctx.modelRegistry.complete(ctx.model, ${ASIDE})`;
const USES_TOOL = byTask({ task: [CALL_CUSTOM] });

const asksIn = (hook) => extension(`pi.on("${hook}", async (_event, ctx) => void (await ${ASK}));`);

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
      { modelCalls: 2, usage: { usd: 0.33 }, usageIncomplete: false },
    ]);
    const tool = otlp.spans.find(({ name }) => name === "execute_tool custom");
    expect(otlp.spans.filter(({ parentSpanId }) => parentSpanId === tool.spanId)).toMatchObject([
      { name: "chat scripted", attributes: { "gen_ai.usage.cost": 0.11 } },
    ]);
    expect(otlp.total("pi.turn_budget.cost")).toBeCloseTo(0.33);
  });

  test.for([
    ["--usd 0.30", "usd"],
    ["--tokens 300", "tokens"],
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

  test.for(["before_agent_start", "tool_call"])(
    "in %s is not taken for what a tool reports",
    async (hook) => {
      const box = await sandbox(pi, {
        script: USES_TOOL,
        after: [asksIn(hook), customTool(`usage = ${piUsage(1)}`)],
      });
      await box.run(["-p", "task"]);
      expect(box.records("summary")[0].usage.usd).toBe(1.33);
    },
  );

  test("that is refused in the background lets a running command finish", async () => {
    const status = extension(`pi.on("tool_call", (_event, ctx) => { setTimeout(async () => {
      await ${ASK}; await ${ASK}; touch("asked") }, 100) });`);
    const script = byTask({ task: [bash("until [ -e asked ]; do sleep 0.05; done; touch finished")] });
    const box = await sandbox(pi, { script, after: [status] });
    expect(await box.run(["-p", "/budget --usd 0.20", "task"])).toMatchObject({ code: 124 });
    expect([box.model.requests.length, box.exists("finished")]).toEqual([2, true]);
  });

  test("that is refused and tried again for ever does not keep Pi from its deadline", async () => {
    const stubborn = extension(`pi.on("agent_end", async (_event, ctx) => { for (;;) await ${ASK} });`);
    const box = await sandbox(pi, { after: [stubborn] });
    expect(await box.run(["-p", "/budget 2s --usd 0.10", "task"])).toMatchObject({ code: 124 });
    expect(box.model.requests).toHaveLength(1);
  });

  test("to a model with no price runs once in a request with a dollar limit, which goes on", async () => {
    const free = extension(`pi.on("agent_end", async (_event, ctx) => { for (let i = 0; i < 5; i++)
      await ctx.modelRegistry.complete(ctx.modelRegistry.find("local", "unpriced"), ${ASIDE}) });`);
    const box = await sandbox(pi, { after: [free], env: { PI_TURN_BUDGET_DAY_USD: "25" } });
    const { code, stderr } = await box.run(["-p", "a", "b", "c"]);
    expect(code).toBe(0);
    expect(stderr.match(/call was not run: local\/unpriced has no price/g)).toHaveLength(3);
    expect(box.model.requests).toHaveLength(6);
    expect(box.records("summary")[0].usageIncomplete).toBe(true);
  });

  test("as Pi shuts down is charged to the caps", async () => {
    const box = await sandbox(pi, {
      after: [asksIn("session_shutdown")],
      env: { PI_TURN_BUDGET_DAY_USD: "0.20" },
    });
    await box.run(["-p", "task"]);
    expect(await box.run(["-p", "task"])).toMatchObject({ code: 124 });
  });

  test("that starts before a request and ends in it counts for that", async () => {
    const early = extension(`pi.on("input", (_event, ctx) => { void ${ASK} });`);
    const script = byTask({ aside: [{ delayMs: 300 }], task: [{ delayMs: 1500 }] });
    const box = await sandbox(pi, { script, before: [early] });
    await box.run(["-p", "task"]);
    expect(box.records("summary")[0].usage.usd).toBe(0.22);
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
    const box = await sandbox(pi, { after: [titles], env: { PI_TURN_BUDGET_USD: "0.10" } });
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

  const ROUTER = extension(`pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto",
    async route(_request, ctx) {
      const model = ctx.modelRegistry.find("local", "scripted");
      if ((await ctx.modelRegistry.complete(model, ${ASIDE})).stopReason !== "stop") throw new Error("No route");
      return { model, thinkingLevel: "off" };
    } });`);

  test("of a router counts toward the limit", async () => {
    const box = await sandbox(pi, { script: byTask({ task: () => bash("true") }), after: [ROUTER] });
    const exit = await box.run(["--model", "router/auto", "-p", "/budget --usd 0.40", "task"]);
    expect(exit).toMatchObject({ code: 124 });
    expect(box.records("summary")).toMatchObject([{ stopReason: "usd", usage: { usd: 0.44 } }]);
  });

  test("of a router that is refused ends the request as the budget's stop, not as an error", async () => {
    const box = await sandbox(pi, {
      script: USES_TOOL,
      after: [ROUTER, customTool(`usage = ${piUsage(1)}`)],
    });
    const exit = await box.run(["--model", "router/auto", "-p", "/budget --usd 0.40", "task"]);
    expect(exit).toMatchObject({ code: 124 });
    expect(box.stopReasons()).toEqual(["usd"]);
    expect(box.model.requests).toHaveLength(2);
  });

  test("of a router is made for wrap-up's last answer", async () => {
    const box = await sandbox(pi, { script: byTask({ task: [bash("sleep 30")] }), after: [ROUTER] });
    const exit = await box.run(["--model", "router/auto", "--wrap-up", "80%", "-p", "/budget 5s", "task"]);
    expect(exit.stdout).toBe("Done.\n");
    expect(box.stopReasons()).toEqual(["wrap_up"]);
  });

  const MODEL = `input: ["text"], cost: { input: 1, output: 1, cacheRead: 0, cacheWrite: 0 }, contextWindow: 100000`;

  const RELAY = extension(`let registry;
    pi.on("session_start", (_event, ctx) => { registry = ctx.modelRegistry; });
    pi.registerProvider("relay", { api: "relay", baseUrl: "http://127.0.0.1", apiKey: "none",
      models: [{ id: "any", name: "any", reasoning: false, maxTokens: 1000, ${MODEL} }],
      streamSimple: (_model, context, { signal }) =>
        registry.streamSimple(registry.find("local", "scripted"), context, { signal }) });`);

  test("by which a provider passes on Pi's call, a tool's or a compaction's counts once", async () => {
    const after = [RELAY, customTool(`await ${ASK}`)];
    const env = { PI_TURN_BUDGET_DAY_USD: "0.40" };
    const script = (request) => (isSummaryRequest(request) ? {} : USES_TOOL(request));
    const box = await sandbox(pi, { script, after, env, settings: EAGER_COMPACTION });
    const client = rpc(box, ["--model", "relay/any"]);
    await client.prompt("task");
    await box.settled();
    expect(box.records("summary")).toMatchObject([{ usage: { usd: 0.33 }, usageIncomplete: false }]);

    expect(await client.send({ type: "compact" })).toMatchObject({ success: true });
    await client.prompt("more");
    expect(client.notices().at(-1)).toContain(`$${(0.11 * box.model.requests.length).toFixed(2)} spent`);
  });

  test("that is reported in a sum, after one that is not, counts once", async () => {
    const command = extension(`pi.registerCommand("ask", { async handler(_args, ctx) {
      await ${ASK}; await ${ASK};
      const { usage, ...answer } = await ${ASK};
      pi.appendUsage({ kind: "ask", ...answer, usage: { ...usage, input: 200, output: 20, cost: { total: 0.22 } } });
    } });`);
    const box = await sandbox(pi, { after: [command], env: { PI_TURN_BUDGET_DAY_USD: "0.20" } });
    expect((await box.run(["-p", "/ask", "task"])).stderr).toContain("with $0.33 spent");
  });

  test("of a code-mode script is checked each time, and counts once", async () => {
    // At a flat price, every answer may have the same object for its usage.
    const judge = extension(`const usage = ${piUsage(1)}; pi.registerProvider("judge", { apiKey: "none",
      models: [{ type: "classifier", id: "one", name: "one", api: "judge", baseUrl: "http://127.0.0.1", ${MODEL} }],
      classifiers: { judge: { classify: async () =>
        ({ api: "judge", provider: "judge", model: "one", answers: {}, usage, stopReason: "stop" }) } } });`);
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
