import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseBudgetEvent } from "../../src/index.ts";
import { describeEachPi, rpc, sandbox } from "../support/e2e.ts";
import { extension, SHORT_BUDGET, SILENT } from "../support/fixtures.ts";
import { readJsonLines } from "../support/pi.ts";

const status = (base, override, effective, source = "PI_TURN_BUDGET_MS") =>
  `Default: 2m\nSession base: ${base}\nNext turn override: ${override}\nEffective next turn: ${effective}\nFrom ${source}: ${base}`;

describeEachPi("settings", (pi) => {
  test("/budget shows, sets and spends an override, with no model call of its own", async () => {
    const box = await sandbox(pi, { env: { PI_TURN_BUDGET_MS: "60000" } });
    const client = rpc(box);
    for (const command of ["/budget", "/budget 1,5m", "/budget 30S", "/budget", "task"])
      await client.prompt(command);
    await box.settled();
    await client.prompt("/budget");

    expect(client.notices()).toEqual([
      status("1m", "none", "1m"),
      expect.stringMatching(/such as 30s, 2m or 1h, not "1,5m"\. Nothing was changed/),
      "Next turn budget: 30 seconds",
      status("1m", "30s", "30s"),
      status("1m", "none", "1m"),
    ]);
    expect(box.model.requests).toHaveLength(1);
    expect(box.events()[0].budgetMs).toBe(30_000);
  });

  test("over RPC a mistyped limit refuses the next prompt, and another mistake does not", async () => {
    const box = await sandbox(pi);
    const client = rpc(box);
    for (const command of [
      "/budget --usd 0,50",
      "unlimited",
      "/budget report soon",
      "/budget continue",
      "/budget +x",
      "task",
    ])
      await client.prompt(command);
    await box.settled();
    expect(client.notices()[1]).toMatch(/--usd must be .* The request was not run/);
    expect(box.model.requests.map(({ text }) => text.includes("unlimited"))).toEqual([false]);
  });

  test("--budget outranks the variable, and an empty variable is unset", async () => {
    const box = await sandbox(pi, { env: { PI_TURN_BUDGET_MS: "5", PI_TURN_BUDGET_USD: "" } });
    expect(await box.run(["--budget", "1 h", "-p", "/budget"])).toMatchObject({
      code: 0,
      stdout: "",
      stderr: `${status("1h", "none", "1h", "--budget")}\n`,
    });
  });

  test("/budget default saves for later processes, and says what outranks it", async () => {
    const box = await sandbox(pi);
    const [user, project] = [
      join(box.agentDir, "pi-turn-budget/settings.json"),
      join(box.cwd, ".pi/turn-budget.json"),
    ];
    const saving = await box.run([
      "-p",
      "/budget default 10m --usd 1",
      "/budget default 5m --usd 9 --project",
    ]);
    expect(saving.stderr).toBe(
      `Saved 10m, $1.00 in ${user}\nSaved 5m, $9.00 in ${project}\nHere $1.00 still applies, from ${user}\n`,
    );
    const { stderr } = await box.run(["-p", "/budget", "task"]);
    expect(stderr).toContain(`Effective next turn: 5m, $1.00\nFrom ${project}: 5m\nFrom ${user}: $1.00\n`);
    expect(box.events()[0].budgetMs).toBe(300_000);
  });

  test("a file as editors save it applies, and a broken one fails closed", async () => {
    const box = await sandbox(pi);
    const path = box.write("project/.pi/turn-budget.json", '\ufeff{\r\n  "budget": "45s"\r\n}\r\n');
    await box.run(["-p", "task"]);
    expect(box.events()[0].budgetMs).toBe(45_000);

    box.write("project/.pi/turn-budget.json", { usd: "lots" });
    for (const prompt of ["task", "/budget default 1m --project"]) {
      const { code, stderr } = await box.run(["-p", prompt]);
      expect([code, stderr]).toEqual([2, expect.stringContaining(`"usd" in ${path} must be`)]);
    }
    expect((await box.run(["-p", "/budget 30s task"])).stderr).toMatch(
      /^"usd" in .* Nothing was changed\.\n$/,
    );
    expect(box.model.requests).toHaveLength(1);
  });

  test("the largest budget runs, with valid events", async () => {
    const box = await sandbox(pi, { env: { PI_TURN_BUDGET_MS: String(Number.MAX_SAFE_INTEGER) } });
    expect(await box.run(["-p", "task"])).toMatchObject({ code: 0, stdout: "Done.\n", stderr: "" });
    expect(box.events().map((event) => parseBudgetEvent(event).ok)).toEqual([true, true]);
  });

  test("an invalid value fails closed, whoever starts the run", async () => {
    const starter = extension(`pi.registerCommand("go", { handler: async (_args, ctx) => {
      pi.sendMessage({ customType: "x", content: "go", display: false }, { triggerTurn: true });
      await sleep(500);
    } });`);
    const box = await sandbox(pi, { after: [starter], env: { PI_TURN_BUDGET_MS: "-5" } });

    for (const prompts of [["task"], ["/budget 30s", "task"], ["/go"]]) {
      const { code, stderr } = await box.run(["--mode", "json", ...prompts]);
      expect(code).toBe(2);
      expect(stderr).toMatch(/PI_TURN_BUDGET_MS must be .* not "-5"/);
    }
    expect(box.model.requests).toEqual([]);
    expect(box.events()).toEqual([]);
  });

  test("evidence holds the last request alone, and stays out of git status", async () => {
    const box = await sandbox(pi);
    const git = (...args) => execFileSync("git", args, { cwd: box.cwd, encoding: "utf8" });
    git("init", "-q");
    await box.run(["-p", "first", "second"]);
    const evidence = readFileSync(join(box.cwd, ".pi/turn-budget/evidence.jsonl"), "utf8");
    expect(readJsonLines(evidence)).toEqual(box.events().slice(2));
    expect(git("status", "--porcelain")).toBe("");
  });

  test("a disk that takes neither evidence, history nor receipts changes nothing", async () => {
    const noReceipts = extension(`pi.on("session_start", (_event, ctx) => {
      ctx.sessionManager.appendCustomEntry = () => { throw new Error("ENOSPC"); }; });`);
    const box = await sandbox(pi, { script: [{}, SILENT], after: [noReceipts], env: SHORT_BUDGET });
    mkdirSync(join(box.cwd, ".pi/turn-budget/evidence.jsonl"), { recursive: true });
    symlinkSync(join(box.root, "nowhere"), join(box.agentDir, "pi-turn-budget"));

    const { code, stderr } = await box.run(["-p", "first", "second"]);

    expect(code).toBe(124);
    expect(stderr).not.toMatch(/Extension error|ENOSPC|EISDIR/);
    expect(box.lifecycle()).toEqual(["armed", "released", "armed", "expired"]);
  });

  test("/budget report tells of earlier processes in this project alone", async () => {
    const box = await sandbox(pi, {
      script: [{}, { tools: [{ name: "bash", args: { command: "sleep 30" } }] }],
    });
    await box.run(["-p", "first", "/budget 2s", "second"]);
    const { stderr } = await box.run(["-p", "/budget report 7d"]);
    expect(stderr).toMatch(
      /last 7d\nThe history covers only part.*\nRequests: 2\n {2}Completed: 1 of 2 .*\n {2}Expired: 1 of 2 /,
    );
    expect(stderr).toMatch(
      /\nCost: \$0.22, \$0.11 a request\n.*\nTools by time: bash .*\nModels by time: scripted /s,
    );
    expect(stderr).toMatch(/Running at expiry: bash \(1\)\nSuggested budget: none yet/);
    expect(box.model.requests).toHaveLength(2);
  });
});
