import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { describeEachPi, rpc, sandbox } from "../support/e2e.ts";
import {
  EAGER_COMPACTION,
  extension,
  isSummaryRequest,
  overflowOnce,
  SHORT_BUDGET,
  SILENT,
} from "../support/fixtures.ts";
import { bash } from "../support/model.ts";

const WAYS_TO_START = {
  sendUserMessage: `pi.sendUserMessage("again", { deliverAs: "followUp" })`,
  triggerTurn: `pi.sendMessage({ customType: "x", content: "again", display: false }, { triggerTurn: true, deliverAs: "followUp" })`,
};
const onceIn = (hook, action) =>
  extension(`let done; pi.on("${hook}", () => { if (!done) { done = true; ${action}; } });`);

describeEachPi("one request", (pi) => {
  test("lasts through retries", async () => {
    const box = await sandbox(pi, { script: [{ error: "overloaded" }, { error: "overloaded" }] });
    expect(await box.run(["-p", "task"])).toMatchObject({ code: 0, stdout: "Done.\n" });
    expect(box.lifecycle()).toEqual(["armed", "released"]);
    expect(box.stopReasons()).toEqual(["completed"]);
    expect(box.records("activity").map(({ kind }) => kind)).toEqual([
      "model",
      "retry",
      "model",
      "retry",
      "model",
    ]);
  });

  test("lasts through overflow compaction", async () => {
    const box = await sandbox(pi, { script: overflowOnce({ text: "summary" }), settings: EAGER_COMPACTION });
    const client = rpc(box);
    await client.prompt("first");
    await box.settled();
    await client.prompt("second");
    await box.settled(2);

    expect(box.stopReasons()).toEqual(["completed", "completed"]);
    expect(
      box
        .records("activity")
        .slice(-2)
        .map(({ kind }) => kind),
    ).toEqual(["compaction", "model"]);
    // 0.73.1 does not report what a compaction used.
    expect(box.records("summary")[1].usageIncomplete).toBe(pi.version === "0.73.1");
  });

  test("lasts through steering and follow-ups", async () => {
    const box = await sandbox(pi, { script: [bash("until [ -e go ]; do sleep 0.05; done")] });
    const client = rpc(box);
    await client.prompt("task");
    await box.asked();
    await client.prompt("steer", { streamingBehavior: "steer" });
    await client.prompt("later", { streamingBehavior: "followUp" });
    box.write("project/go", "");
    await box.settled();
    await client.quit();

    expect(box.model.requests).toHaveLength(3);
    expect(box.lifecycle()).toEqual(["armed", "released"]);
  });

  test.for([
    ["a provider failure", () => ({ error: "bad request" })],
    [
      "an overflow that compaction cannot mend",
      (request) => (isSummaryRequest(request) ? {} : { error: "context_length_exceeded" }),
    ],
    ["retries running out", () => ({ error: "overloaded" })],
  ])("ends as an error on %s", async ([, script]) => {
    const box = await sandbox(pi, { script });
    await rpc(box).prompt("task");
    await box.settled();
    expect(box.lifecycle()).toEqual(["armed", "released"]);
    expect(box.stopReasons()).toEqual(["error"]);
    expect(box.records("activity").at(-1)).toMatchObject({ kind: "model", failure: "error" });
  });

  test("keeps its budget, and ends, when a second prompt comes as it starts", async () => {
    const slowStart = extension(`pi.on("before_agent_start", () => sleep(300));`);
    const box = await sandbox(pi, { script: [{ delayMs: 600 }], after: [slowStart] });
    const client = rpc(box);
    await client.prompt("/budget 30s");
    void client.prompt("one");
    await expect.poll(box.events).toHaveLength(1);
    void client.prompt("two", { streamingBehavior: "followUp" });
    await box.settled();
    expect(box.events().map(({ budgetMs }) => budgetMs)).toEqual([30_000, 30_000]);
    expect(box.records("summary")[0]).toMatchObject({ stopReason: "completed" });
    expect(box.records("summary")[0].modelCalls).toBe(box.model.requests.length);
  });

  test("ends as aborted when the user stops a tool", async () => {
    const box = await sandbox(pi, { script: [bash("touch started; sleep 30")] });
    const client = rpc(box);
    await client.prompt("task");
    await expect.poll(() => box.exists("started")).toBe(true);
    await client.send({ type: "abort" });
    await box.settled();
    expect(box.stopReasons()).toEqual(["aborted"]);
  });
});

describeEachPi("after expiry", (pi) => {
  test.for(Object.entries(WAYS_TO_START))("%s from agent_end restarts nothing", async ([, start]) => {
    const box = await sandbox(pi, {
      script: [SILENT],
      after: [onceIn("agent_end", start)],
      env: SHORT_BUDGET,
    });
    const client = rpc(box);
    await client.prompt("task");
    await box.settled();
    await sleep(300);
    await client.quit();
    expect(box.model.requests).toHaveLength(1);
    expect(box.lifecycle()).toEqual(["armed", "expired"]);
  });

  test("an extension that continues every run cannot keep print mode alive", async () => {
    const relentless = extension(`pi.on("agent_end", () => { ${WAYS_TO_START.triggerTurn}; });`);
    const box = await sandbox(pi, { script: [SILENT], after: [relentless], env: SHORT_BUDGET });
    expect(await box.run(["-p", "task"])).toMatchObject({ code: 124 });
    expect(box.model.requests).toHaveLength(1);
  });

  test.for(Object.entries(WAYS_TO_START))("%s once it has settled is a new request", async ([, start]) => {
    const listener = extension(`let done; pi.events.on("turn-budget:activity", ({ type }) => {
      if (type === "settled" && !done) { done = true; setImmediate(() => ${start}); } });`);
    const before = [pi.version === "0.73.1" ? listener : onceIn("agent_settled", start)];
    const box = await sandbox(pi, { script: [SILENT], before, env: SHORT_BUDGET });
    await rpc(box).prompt("task");
    await box.settled(2);
    expect(box.lifecycle()).toEqual(["armed", "expired", "armed", "released"]);
    expect(box.model.requests).toHaveLength(2);
  });

  test("a later prompt runs, and the exit code still tells", async () => {
    const box = await sandbox(pi, { script: [SILENT] });
    expect(await box.run(["-p", "/budget 2s", "first", "second"])).toMatchObject({
      code: 124,
      stdout: "Done.\n",
    });
    expect(box.events().map(({ budgetMs }) => budgetMs)).toEqual([2000, 2000, 120_000, 120_000]);
    expect(box.stopReasons()).toEqual(["time", "completed"]);
  });
});

describeEachPi("a pending /budget", (pi) => {
  test.for(Object.entries(WAYS_TO_START))("is left alone by %s, which is budgeted", async ([, start]) => {
    const starter = extension(`pi.registerCommand("go", { handler: async () => ${start} });`);
    const box = await sandbox(pi, { after: [starter] });
    const client = rpc(box);
    await client.prompt("/budget 30s");
    await client.prompt("/go");
    await box.settled();
    await client.prompt("mine");
    await box.settled(2);
    expect(box.events().map(({ budgetMs }) => budgetMs)).toEqual([120_000, 120_000, 30_000, 30_000]);
  });

  test("is left alone by a prompt with no API key", async () => {
    const box = await sandbox(pi);
    const client = rpc(box, ["--provider", "openai", "--model", "gpt-4o"]);
    await client.prompt("/budget 30s");
    expect(await client.prompt("task")).toMatchObject({ success: false });
    await client.prompt("/budget");
    expect(client.notices().at(-1)).toContain("Next turn override: 30s");
    expect(box.events()).toEqual([]);
  });
});
