import { expect, test } from "vitest";
import { describeEachPi, rpc, sandbox } from "../support/e2e.ts";
import { ASKS_PERMISSION, CALL_CUSTOM, customTool, extension, SILENT } from "../support/fixtures.ts";
import { bash } from "../support/model.ts";

const STREAMING = { hang: "streaming", text: "half-a-thought " };
const BRIEFLY = ["--budget", "2s", "-p", "task"];

describeEachPi("nothing is lost", (pi) => {
  test.for(["openai", "anthropic"])(
    "the cut answer is printed, and the next prompt hears of it once (%s)",
    async (wire) => {
      const box = await sandbox(pi, { script: [STREAMING], wire });
      const stopped = await box.run(BRIEFLY);
      expect(stopped).toMatchObject({ code: 124, stdout: expect.stringMatching(/^(half-a-thought )+\n$/) });
      expect(stopped.stderr).not.toContain("Side effects");

      expect(await box.run(["--continue", "-p", "next", "and next"])).toMatchObject({
        code: 0,
        stdout: "Done.\n",
      });
      const [, next, last] = box.model.requests;
      expect(box.model.requests).toHaveLength(3);
      expect(next.text).toMatch(
        /\[Turn budget\] A budget stopped .* The user did not.* in model scripted .*half-a-thought/,
      );
      expect(last.text.match(/A budget stopped/g)).toHaveLength(1);
    },
  );

  test("what was said before a tool is printed, also when the tool holds Pi, but not into JSON", async () => {
    const script = () => ({ ...CALL_CUSTOM, text: "So far, so good." });
    const box = await sandbox(pi, { script, after: [customTool("await sleep(600_000)")] });
    const [text, json] = await Promise.all([box.run(BRIEFLY), box.run(["--mode", "json", ...BRIEFLY])]);
    expect(text).toMatchObject({ code: 124, stdout: "So far, so good.\n" });
    expect(json.stdout).not.toMatch(/^So far/m);
  });

  test("the advice can be typed as it stands, and resumes the work", async () => {
    const box = await sandbox(pi, { script: [bash("echo partial-$((6*7))"), bash("sleep 30")] });
    const { stderr } = await box.run(BRIEFLY);
    const [, id, command] = /run: pi --session (\S+) -p "(.*)"$/m.exec(stderr);

    expect(await box.run(["--session", id, "-p", command])).toMatchObject({ code: 0, stdout: "Done.\n" });
    expect(box.events().at(-1).budgetMs).toBe(60_000);
    expect(box.model.requests[2].text).toMatch(/partial-42.*Continue the work.*cut off in tool bash/);

    const again = await box.run(["--continue", "-p", "/budget continue"]);
    expect(again).toMatchObject({ code: 2, stderr: expect.stringContaining("nothing to continue") });
  });

  test.for(["followUp", "steer"])(
    "a queued %s does not run with an unrelated prompt",
    async (streamingBehavior) => {
      const box = await sandbox(pi, { script: [SILENT] });
      const client = rpc(box);
      await client.prompt("/budget 2s");
      await client.prompt("task");
      await box.asked();
      await client.prompt("queued-text", { streamingBehavior });
      await box.settled();
      expect(client.notices().join()).toContain("What you queued was not run");

      await client.prompt("unrelated");
      await box.settled(2);
      expect(box.model.requests).toHaveLength(2);
      await client.prompt("later");
      await box.settled(3);
      expect(box.stopReasons()).toEqual(["time", "completed", "completed"]);
      expect(box.model.requests.filter(({ text }) => text.includes("queued-text"))).toEqual([]);
      expect(client.notices().join()).toContain("was not run: queued-text");
    },
  );

  test("/budget continue runs what was queued", async () => {
    const box = await sandbox(pi, { script: [SILENT] });
    const client = rpc(box);
    await client.prompt("/budget 2s");
    await client.prompt("task");
    await box.asked();
    await client.prompt("queued-text", { streamingBehavior: "followUp" });
    await box.settled();
    await client.prompt("/budget continue");
    await box.settled(2);
    expect(box.model.requests.at(-1).text).toContain("queued-text");
  });

  test("/budget continue keeps the limits that it is not given anew", async () => {
    const box = await sandbox(pi, { script: (_request, index) => bash(index === 0 ? "sleep 30" : "true") });
    await box.run(["-p", "/budget 2s --usd 0.30", "task"]);
    expect(await box.run(["--continue", "-p", "/budget continue 1m"])).toMatchObject({ code: 124 });
    expect(box.records("summary")[1]).toMatchObject({ stopReason: "usd", budgetMs: 60_000 });
  });

  test("a follow-up that a limit leaves no call for is kept from an unrelated prompt too", async () => {
    const box = await sandbox(pi, { script: [{ delayMs: 1000 }] });
    const client = rpc(box);
    await client.prompt("/budget --model-calls 1");
    await client.prompt("task");
    await box.asked();
    await client.prompt("queued-text", { streamingBehavior: "followUp" });
    await box.settled();
    await client.prompt("unrelated");
    await box.settled(2);
    expect(box.stopReasons()).toEqual(["model_calls", "completed"]);
    expect(box.model.requests[1].text).not.toContain("queued-text");
    expect(client.notices().join()).toContain("was not run: queued-text");
  });

  test("another extension's slow shutdown does not hold a stopped Pi", async () => {
    const slow = extension(`pi.on("session_shutdown", () => sleep(600_000));`);
    const box = await sandbox(pi, { script: [STREAMING], before: [slow] });
    expect(await box.run(BRIEFLY)).toMatchObject({
      code: 124,
      stdout: expect.stringContaining("half-a-thought"),
    });
  });

  test.for(["before", "after"])(
    "a command that an extension loaded %s has not approved is not called running",
    async (order) => {
      const box = await sandbox(pi, { script: [bash("true")], [order]: [ASKS_PERMISSION] });
      const client = rpc(box, ["--budget", "2s"]);
      await client.prompt("task");
      await box.settled();
      expect(client.notices().join()).toContain("Waiting for approval at the deadline: tool bash");
      expect(client.notices().join()).not.toContain("Side effects");
    },
  );
});
