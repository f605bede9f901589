import { expect, test } from "vitest";
import { describeEachPi, rpc, sandbox } from "../support/e2e.ts";
import { byTask, childPi, EAGER_COMPACTION, extension } from "../support/fixtures.ts";
import { bash } from "../support/model.ts";

// A call costs $0.11.
describeEachPi("a cap", (pi) => {
  test("on the session counts what came before it, survives --continue, and leaves a new session free", async () => {
    const box = await sandbox(pi);
    const cap = { PI_TURN_BUDGET_SESSION_USD: "0.20" };
    await box.run(["-p", "uncapped"]);
    expect(await box.run(["--continue", "-p", "second"], cap)).toMatchObject({ code: 0 });

    expect(await box.run(["--continue", "-p", "third"], cap)).toMatchObject({
      code: 124,
      stderr:
        "Turn budget: The session cap of $0.20 is used up, with $0.22 spent. " +
        "To go on, raise PI_TURN_BUDGET_SESSION_USD or start a new session. The request was not run.\n",
    });
    expect(box.model.requests).toHaveLength(2);
    expect(box.events()).toHaveLength(4);
    expect(box.records("refused")).toMatchObject([{ reason: "usd" }]);
    expect(await box.run(["-p", "fresh"], cap)).toMatchObject({ code: 0 });
  });

  test("on the session ends an extension that says go on after every answer", async () => {
    const relentless = extension(`pi.events.on("turn-budget:activity", ({ type }) =>
      type === "settled" && setTimeout(() => pi.sendUserMessage("go on"), 50));`);
    const box = await sandbox(pi, { after: [relentless], env: { PI_TURN_BUDGET_SESSION_USD: "0.30" } });
    await rpc(box).prompt("task");
    await expect.poll(() => box.records("refused")).toHaveLength(1);
    expect(box.model.requests).toHaveLength(3);
  });

  test("on the day is shared by processes and sub-agents, each dollar once", async () => {
    const script = byTask({ outer: [bash(childPi(pi, "-p inner"))], endless: () => bash("true") });
    const box = await sandbox(pi, { script, env: { PI_TURN_BUDGET_DAY_USD: "$0.50" } });
    expect(await box.run(["-p", "outer"])).toMatchObject({ code: 0 });

    const stopped = await box.run(["-p", "endless"]);
    expect(stopped).toMatchObject({
      code: 124,
      stderr: expect.stringContaining("reached the day cap of $0.50."),
    });
    const refused = await box.run(["-p", "task"]);
    expect(refused).toMatchObject({
      code: 124,
      stderr: expect.stringMatching(/\$0\.55 spent.*wait until tomorrow/),
    });
    expect(box.model.requests).toHaveLength(5);
  });

  test("on the day is the local day's", async () => {
    const box = await sandbox(pi, { env: { PI_TURN_BUDGET_DAY_USD: "0.10" } });
    // These two are 26 hours apart, so they never share a date.
    const codes = [];
    for (const TZ of ["Etc/GMT+12", "Etc/GMT-14", "Etc/GMT-14"])
      codes.push((await box.run(["-p", "task"], { TZ })).code);
    expect(codes).toEqual([0, 0, 124]);
  });

  test("does not let requests go unmeasured for ever", async () => {
    const box = await sandbox(pi, {
      script: () => ({ usage: null }),
      env: { PI_TURN_BUDGET_SESSION_USD: "1" },
    });
    expect(await box.run(["-p", "one", "two", "three", "four"])).toMatchObject({ code: 2 });
    expect(box.model.requests).toHaveLength(2);
  });

  test("that cannot be kept on disk refuses the request", async () => {
    const box = await sandbox(pi, { env: { PI_TURN_BUDGET_DAY_USD: "5" } });
    box.write("agent/pi-turn-budget/ledgers", "not a folder");
    expect(await box.run(["-p", "task"])).toMatchObject({
      code: 124,
      stderr: expect.stringContaining("its ledger cannot be used"),
    });
    expect(box.model.requests).toEqual([]);
  });

  // 0.73.1 does not say what a compaction cost.
  if (pi.version === "0.73.1") return;

  test("pays for a /compact between requests", async () => {
    const box = await sandbox(pi, { settings: EAGER_COMPACTION, env: { PI_TURN_BUDGET_DAY_USD: "0.20" } });
    await box.run(["-p", "task"]);
    const client = rpc(box, ["--continue"]);
    expect(await client.send({ type: "compact" })).toMatchObject({ success: true });
    await client.quit();
    expect(await box.run(["-p", "task"])).toMatchObject({
      code: 124,
      stderr: expect.stringContaining("$0.22 spent"),
    });
  });
});
