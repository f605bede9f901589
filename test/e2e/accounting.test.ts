import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { collector, describeEachPi, rpc, sandbox } from "../support/e2e.ts";
import {
  CALL_CUSTOM,
  customTool,
  EAGER_COMPACTION,
  extension,
  isSummaryRequest,
  piUsage,
} from "../support/fixtures.ts";
import { bash } from "../support/model.ts";

const appendUsage = (usd) =>
  `pi.appendUsage({ kind: "subagent", provider: "other", model: "big", usage: ${piUsage(usd)} })`;

/** What Pi's own footer would add up. */
const sessionUsd = (box) =>
  box.entries().reduce((sum, entry) => sum + ((entry.message ?? entry).usage?.cost.total ?? 0), 0);

const PAID_TOOL =
  extension(`pi.registerTool({ name: "paid", label: "paid", description: "paid", parameters: { type: "object" },
  execute: async () => ({ content: [], details: {}, usage: ${piUsage(1)} }) });`);

function changeModels(box, change) {
  const file = JSON.parse(readFileSync(join(box.agentDir, "models.json"), "utf8"));
  change(file.providers);
  box.write("agent/models.json", file);
}

/** Near the end of the default context window, so that Pi compacts. */
const FULL = { usage: { input: 120_000, output: 10 } };

describeEachPi("what is spent", (pi) => {
  test("is the cost that a later extension gave the answer", async () => {
    const reprices = extension(`pi.on("message_end", ({ message }) =>
      message.role === "assistant" ? { message: { ...message, usage: ${piUsage(3)} } } : undefined);`);
    const box = await sandbox(pi, { script: () => bash("true"), after: [reprices] });
    expect(await box.run(["-p", "/budget --usd 2", "task"])).toMatchObject({ code: 124 });
    expect(box.model.requests).toHaveLength(1);
    expect(box.records("summary")[0].usage.usd).toBe(3);
  });

  test("includes what a stream had reported when it was cut", async () => {
    const otlp = await collector();
    const script = [{ hang: "streaming", usage: { input: 960, output: 0 } }];
    const box = await sandbox(pi, {
      script,
      wire: "anthropic",
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url },
    });
    await box.run(["--budget", "2s", "-p", "task"]);
    expect(otlp.requestSpans()[0].attributes).toMatchObject({
      "pi.turn_budget.total_cost_usd": 0.96,
      "pi.turn_budget.usage_incomplete": true,
    });
    expect(box.records("activity")).toMatchObject([{ usage: { usd: 0.96, inputTokens: 960 } }]);
  });

  test.for([
    ["openai", "--tokens 1000"],
    ["anthropic", "--usd 5"],
  ])("cannot be measured when %s reports no usage, and %s then stops the request", async ([wire, limit]) => {
    const box = await sandbox(pi, { script: () => ({ ...bash("touch ran"), usage: null }), wire });
    const { code, stderr } = await box.run(["-p", `/budget ${limit}`, "task"]);
    expect(code).toBe(124);
    expect(stderr).toContain("cannot be measured: local/scripted reported no usage.");
    expect([box.model.requests.length, box.exists("ran")]).toEqual([1, false]);
    expect(box.records("summary")[0].usageIncomplete).toBe(true);
  });

  test("is said to be unmeasured also when the request needs no other call", async () => {
    const box = await sandbox(pi, { script: [{ usage: null }], env: { PI_TURN_BUDGET_TOKENS: "1k" } });
    expect(await box.run(["-p", "task"])).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("cannot be measured"),
    });
  });

  if (pi.version !== "1.12.0") return;

  test("includes what a tool appends to the session", async () => {
    const otlp = await collector();
    const env = { PI_TURN_BUDGET_USD: "0.50", OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url };
    const box = await sandbox(pi, { script: [CALL_CUSTOM], after: [customTool(appendUsage(5))], env });
    expect(await box.run(["-p", "task"])).toMatchObject({ code: 124 });
    expect(otlp.requestSpans()[0].attributes["pi.turn_budget.total_cost_usd"]).toBe(5.11);
    const span = (name) => otlp.spans.find((span) => span.name === name);
    expect(span("usage big").parentSpanId).toBe(span("execute_tool custom").spanId);
  });

  test("equals the session's total by every way at once, and a nested tool is its caller's child", async () => {
    const otlp = await collector();
    const outer = customTool(
      `await ctx.executeTool("paid", {}); ${appendUsage(0.5)}; usage = ${piUsage(0.25)}`,
    );
    const box = await sandbox(pi, {
      script: [CALL_CUSTOM, FULL],
      after: [PAID_TOOL, outer],
      settings: EAGER_COMPACTION,
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url },
    });
    await box.run(["-p", "task"]);

    const [summary] = box.records("summary");
    expect(box.entries().map(({ type }) => type)).toEqual(expect.arrayContaining(["usage", "compaction"]));
    expect(summary).toMatchObject({ usageIncomplete: false, toolCalls: 2 });
    expect(summary.usage.usd).toBeCloseTo(sessionUsd(box), 9);
    expect(box.records("activity").reduce((sum, { usage }) => sum + (usage?.usd ?? 0), 0)).toBeCloseTo(
      sessionUsd(box),
      9,
    );

    const step = (name) => box.records("activity").find((record) => record.name === name);
    const span = (name) => otlp.spans.find((span) => span.name === `execute_tool ${name}`);
    expect(step("paid").parentStepId).toBe(step("custom").stepId);
    expect(span("paid").parentSpanId).toBe(span("custom").spanId);
  });

  test("is checked before each call of a code-mode script", async () => {
    const code = "for (let i = 0; i < 100; i++) { try { await tools.paid({}); } catch {} }";
    const box = await sandbox(pi, {
      script: [{ tools: [{ name: "codemode", args: { code } }] }],
      after: [PAID_TOOL],
    });
    const exit = await box.run(["--tools", "codemode,paid", "-p", "/budget --usd 2", "task"]);
    expect(exit.code, exit.stderr).toBe(124);
    expect(box.records("summary")).toMatchObject([{ stopReason: "usd", usage: { usd: 2.11 } }]);
    expect(sessionUsd(box)).toBeCloseTo(2.11, 9);
  });

  test("needs no listed price where the provider reports the cost", async () => {
    const script = () => ({ ...bash("true"), usage: { input: 10, output: 1, billed: 0.3 } });
    const box = await sandbox(pi, { script });
    changeModels(box, (providers) => Object.assign(providers, { openrouter: providers.local }));
    const exit = await box.run(["--model", "openrouter/unpriced", "-p", "/budget --usd 0.50", "task"]);
    expect(exit).toMatchObject({ code: 124, stderr: expect.stringContaining("reached its limit of $0.50.") });
    expect(box.records("summary")[0].usage.usd).toBe(0.6);
  });

  test.for([
    ["completed", {}, true],
    ["was stopped", bash("sleep 30"), false],
  ])("after a request that %s, Pi warms its cache: %s", async ([, step, warms]) => {
    const usage = { input: 5000, output: 1 };
    const decisions = extension(`pi.on("cache_warming_decision", () => { touch("asked"); });`);
    const box = await sandbox(pi, {
      script: [{ ...step, usage }],
      before: [decisions],
      settings: { cacheWarming: "idle" },
    });
    changeModels(box, ({ local }) => Object.assign(local.models[0], { promptCache: { short: 14 } }));
    const client = rpc(box, ["--budget", "2s"]);
    await client.prompt("task");
    await expect.poll(() => box.exists("asked")).toBe(true);
    if (warms) await box.asked(2);
    await client.send({ type: "get_state" });
    await client.quit();
    expect(box.model.requests.length > 1).toBe(warms);
  });
});

describeEachPi("the clock", (pi) => {
  test("covers a compaction ahead of the prompt", async () => {
    const box = await sandbox(pi, {
      script: (request) => (isSummaryRequest(request) ? { hang: "streaming" } : FULL),
      settings: { compaction: { enabled: false } },
    });
    await box.run(["-p", "first", "second"]);
    const settings = JSON.parse(readFileSync(join(box.agentDir, "settings.json"), "utf8"));
    box.write("agent/settings.json", { ...settings, ...EAGER_COMPACTION });

    const { code, stderr } = await box.run(["--continue", "-p", "/budget 2s", "third"]);

    expect(code).toBe(124);
    expect(stderr).toMatch(
      /Running at the deadline: compaction by scripted .*smaller step cannot help\. Use \/compact/,
    );
    expect(box.events().slice(4)).toMatchObject([
      { budgetMs: 2000 },
      { eventType: "pi-turn-budget:expired" },
    ]);
    expect(box.model.requests.filter((request) => !isSummaryRequest(request))).toHaveLength(2);
  });

  // 0.73.1 compacts only once the request is over.
  if (pi.version === "0.73.1") return;

  test("cuts a compaction after the answer, and the request has completed", async () => {
    const script = (request) => (isSummaryRequest(request) ? { hang: "streaming" } : FULL);
    const box = await sandbox(pi, { script, settings: EAGER_COMPACTION });
    expect(await box.run(["--budget", "2s", "-p", "task"])).toMatchObject({
      code: 0,
      stdout: "Done.\n",
      stderr: "",
    });
    expect(box.lifecycle()).toEqual(["armed", "released"]);
    expect(box.records("summary")).toMatchObject([
      { stopReason: "completed", running: [{ kind: "compaction" }] },
    ]);
  });
});

describeEachPi("bad input", (pi) => {
  test("in /budget keeps the task from running without its limit, until it is put right", async () => {
    const box = await sandbox(pi);
    const { code, stderr } = await box.run([
      "-p",
      "/budget --usd 0,50",
      "first",
      "/budget --usd 0.50",
      "second",
    ]);
    expect(code).toBe(2);
    expect(stderr).toMatch(/not "0,50"\. The request was not run\./);
    expect(
      box.model.requests.map(({ text }) => /first|second/.exec(text.slice(text.indexOf('"user"')))[0]),
    ).toEqual(["second"]);
  });

  test("in a variable's name is refused", async () => {
    const box = await sandbox(pi, { env: { PI_TURN_BUDGET: "30s" } });
    expect(await box.run(["-p", "task"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("PI_TURN_BUDGET is not a setting"),
    });
    expect(box.model.requests).toEqual([]);
  });
});
