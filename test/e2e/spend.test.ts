import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { collector, describeEachPi, rpc, sandbox, sdkHost } from "../support/e2e.ts";
import {
  EAGER_COMPACTION,
  extension,
  isSummaryRequest,
  overflowOnce,
  SHORT_BUDGET,
} from "../support/fixtures.ts";
import { bash } from "../support/model.ts";

const forever = () => bash("true");

describeEachPi("spend limits", (pi) => {
  // A call uses 110 tokens and costs $0.11.
  test.for([
    ["USD", "0.22", "usd", "$0.22", 2],
    ["TOKENS", "111", "tokens", "111 tokens", 2],
    ["MODEL_CALLS", "3", "model_calls", "3 model calls", 3],
    ["TOOL_CALLS", "2", "tool_calls", "2 tool calls", 3],
  ])("%s=%s stops a request that would go on", async ([name, value, reason, shown, asked]) => {
    const otlp = await collector();
    const env = { [`PI_TURN_BUDGET_${name}`]: value, OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url };
    const box = await sandbox(pi, { script: forever, env });

    const { code, stderr } = await box.run(["-p", "task"]);

    expect(code).toBe(124);
    expect(stderr).toContain(`reached its limit of ${shown}.`);
    expect(box.model.requests).toHaveLength(asked);
    expect(box.lifecycle()).toEqual(["armed", "released"]);
    expect(otlp.requestSpans()).toMatchObject([
      { status: { code: 2 }, attributes: { "pi.turn_budget.stop_reason": reason } },
    ]);
  });

  test("the allowed tools of a batch run, and the rest do not", async () => {
    const box = await sandbox(pi, { script: [bash("sleep 0.3; touch a", "touch b", "touch c")] });
    expect(await box.run(["-p", "/budget --tool-calls 2", "task"])).toMatchObject({ code: 124 });
    expect(["a", "b", "c"].map(box.exists)).toEqual([true, true, false]);
    expect(box.model.requests).toHaveLength(1);
  });

  test("a request that finishes at or past its limits is not stopped after the fact", async () => {
    const box = await sandbox(pi, { script: [bash("true")] });
    const exit = await box.run(["-p", "/budget 1m --tool-calls 1 --model-calls=2 --usd 0.15", "task"]);
    expect(exit).toMatchObject({ code: 0, stdout: "Done.\n" });
    expect(exit.stderr).toBe("Next turn budget: 1 minute, $0.15, 1 tool call, 2 model calls\n");
  });

  test.for([
    [1, false],
    [2, true],
  ])("compaction is a model call: with a limit of %i, it runs: %s", async ([limit, compacts]) => {
    const box = await sandbox(pi, { script: overflowOnce({ text: "summary" }), settings: EAGER_COMPACTION });
    const client = rpc(box);
    await client.prompt("first");
    await box.settled();
    await client.prompt(`/budget --model-calls ${limit}`);
    await client.prompt("second");
    await box.settled(2);
    expect(box.stopReasons()).toEqual(["completed", "model_calls"]);
    expect(box.model.requests.some(isSummaryRequest)).toBe(compacts);
    expect(box.model.requests.filter((request) => !isSummaryRequest(request))).toHaveLength(2);
  });

  test("a dollar limit refuses a model with no price, at the start or after a switch", async () => {
    const box = await sandbox(pi, {
      script: [bash("until [ -e go ]; do sleep 0.05; done")],
      env: { PI_TURN_BUDGET_USD: "5" },
    });
    const { code, stderr } = await box.run(["--model", "unpriced", "-p", "task"]);
    expect({ code, asked: box.model.requests.length }).toEqual({ code: 2, asked: 0 });
    expect(stderr).toContain("local/unpriced has no price");

    const client = rpc(box);
    await client.prompt("task");
    await box.asked();
    await client.send({ type: "set_model", provider: "local", modelId: "unpriced" });
    box.write("project/go", "");
    await box.settled();
    expect(box.stopReasons()).toEqual(["usd"]);
    expect(client.notices().join()).toContain("local/unpriced has no price");
  });

  if (pi.version === "1.12.0") {
    test.for([
      ["scripted", "completed"],
      ["unpriced", "usd"],
    ])("a virtual model that routes to %s ends as %s under a dollar limit", async ([id, reason]) => {
      const router = extension(`pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto",
        route: (_request, ctx) => ({ model: ctx.modelRegistry.find("local", "${id}"), thinkingLevel: "off" }) });`);
      const box = await sandbox(pi, {
        script: [bash("true")],
        after: [router],
        env: { PI_TURN_BUDGET_USD: "5" },
      });
      await box.run(["--model", "router/auto", "-p", "task"]);
      expect(box.stopReasons()).toEqual([reason]);
      expect(box.records("activity")[0]).toMatchObject({ name: id, provider: "local" });
    });

    test.for([
      ["", true],
      ["5", false],
    ])("with a model call limit of %j, Pi warms its cache: %s", async ([limit, warms]) => {
      const usage = { input: 5000, output: 1 };
      const script = (_request, index) => (index === 0 ? { ...bash("sleep 3"), usage } : { usage });
      const box = await sandbox(pi, { script, env: { PI_TURN_BUDGET_MODEL_CALLS: limit } });
      const models = JSON.parse(readFileSync(join(box.agentDir, "models.json"), "utf8"));
      models.providers.local.models[0].promptCache = { short: 11 };
      box.write("agent/models.json", models);
      await rpc(box).prompt("task");
      await box.settled();
      expect(box.model.requests.length > box.records("summary")[0].modelCalls).toBe(warms);
    });
  }

  test("usage that an abort cut short is incomplete, not zero", async () => {
    const box = await sandbox(pi, { script: [{ hang: "streaming" }], env: SHORT_BUDGET });
    await box.run(["-p", "task"]);
    expect(box.records("summary")).toMatchObject([{ usageIncomplete: true }]);
    expect(box.records("activity")).toMatchObject([{ failure: "aborted", usageIncomplete: true }]);
    expect(box.records("activity")[0]).not.toHaveProperty("usage");
  });

  test("the limits are SDK options too", async () => {
    const box = await sandbox(pi, { script: forever });
    const exit = await sdkHost(
      box,
      `await (await open([ours.turnBudget({ modelCalls: 2 })])).prompt("task");`,
    );
    expect(exit.code).toBe(0);
    expect(box.stopReasons()).toEqual(["model_calls"]);
    expect(box.model.requests).toHaveLength(2);
  });
});
