import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { listProcesses } from "../../src/support/process-tree.ts";
import { collector, describeEachPi, rpc, SKIP_TUI, sandbox, sdkHost, tui } from "../support/e2e.ts";
import { byTask, childPi, extension, SILENT } from "../support/fixtures.ts";
import { bash } from "../support/model.ts";

const read = (box, file) => readFileSync(join(box.cwd, file), "utf8").trim();
const isAlive = (box, file) => listProcesses().some(({ pid }) => pid === Number(read(box, file)));
const started = (box, file = "pid") => expect.poll(() => box.exists(file) && read(box, file)).toBeTruthy();

/** `timeout` moves the job to a process group of its own. */
const JOB = bash(
  `timeout 60 sh -c 'trap "touch cleaned; exit" TERM; echo $$ > pid; while :; do sleep 0.05; done' | tail`,
);

describeEachPi("a clean stop", (pi) => {
  test.for([
    ["the deadline", "/budget 2s", () => {}],
    ["an abort", "/budget 1m", (client) => client.send({ type: "abort" })],
    ["a new session", "/budget 1m", (client) => client.send({ type: "new_session" })],
    ["the end of input", "/budget 1m", (client) => client.quit()],
    ["SIGTERM", "/budget 1m", (client) => client.child.kill("SIGTERM")],
    ["SIGINT", "/budget 1m", (client) => client.child.kill("SIGINT")],
  ])("%s gives every process of a command SIGTERM", async ([, budget, end]) => {
    const box = await sandbox(pi, { script: [JOB] });
    const client = rpc(box);
    await client.prompt(budget);
    await client.prompt("task");
    await started(box);
    await end(client);
    await expect.poll(() => isAlive(box, "pid")).toBe(false);
    expect(box.exists("cleaned")).toBe(true);
    expect(box.model.requests).toHaveLength(1);
  });

  test.skipIf(SKIP_TUI)("Escape gives every process of a command SIGTERM", async () => {
    const box = await sandbox(pi, { script: [JOB] });
    const terminal = await tui(box);
    terminal.submit("task");
    await started(box);
    terminal.keys("Escape");
    await expect.poll(() => isAlive(box, "pid")).toBe(false);
    expect(box.exists("cleaned")).toBe(true);
  });

  test("what ignores SIGTERM is killed before Pi exits, also in a session of its own", async () => {
    const stubborn = bash(`setsid sh -c 'trap "" TERM; echo $$ > pid; while :; do sleep 0.05; done' & wait`);
    const box = await sandbox(pi, { script: [stubborn] });
    expect(await box.run(["--budget", "2s", "-p", "task"])).toMatchObject({ code: 124 });
    expect(isAlive(box, "pid")).toBe(false);
  });

  test("git is left without its lock", async () => {
    const commit = "git -c user.name=t -c user.email=t@example.com commit -am change";
    const box = await sandbox(pi, {
      script: [
        bash(
          `git init -q; echo a > a; git add a; cp ../hook .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit; ${commit}`,
        ),
      ],
    });
    box.write("hook", "#!/bin/sh\nls .git > ../during\nsleep 30\n");
    expect(await box.run(["--budget", "3s", "-p", "task"])).toMatchObject({ code: 124 });
    expect(read(box, "../during")).toContain("index.lock");
    expect(readdirSync(join(box.cwd, ".git"))).not.toContain("index.lock");
  });

  test("a child Pi keeps its trace, and ends its own command", async () => {
    const otlp = await collector();
    const script = byTask({ outer: [bash(childPi(pi, "-p inner"))], inner: [JOB] });
    const box = await sandbox(pi, { script, env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url } });
    const client = rpc(box);
    await client.prompt("outer");
    await started(box);
    await client.send({ type: "abort" });
    await box.settled(2);
    await client.quit();
    await box.run(["-p", "delivers what was left"]);

    expect([isAlive(box, "pid"), box.exists("cleaned")]).toEqual([false, true]);
    expect(otlp.requestSpans().filter(({ attributes }) => attributes["pi.turn_budget.nested"])).toHaveLength(
      1,
    );
  });

  test("a background job is named and left alone, and so is a server of Pi's own", async () => {
    const server = extension(`pi.on("agent_start", async () => {
      const child = (await import("node:child_process")).spawn("sleep", ["20"], { detached: true, stdio: "ignore" });
      child.unref();
      writeFileSync("server", String(child.pid)); });`);
    const script = [bash("sleep 20 >/dev/null 2>&1 & echo $! > job"), bash("sleep 30")];
    const box = await sandbox(pi, { script, after: [server] });
    const { stderr } = await box.run(["--budget", "3s", "-p", "task"]);
    const pids = ["job", "server"].map((file) => Number(read(box, file)));
    onTestFinished(() => pids.forEach((pid) => void process.kill(pid)));

    expect(stderr).toContain(`Left running in the background: sleep (pid ${pids[0]}).`);
    expect([isAlive(box, "job"), isAlive(box, "server")]).toEqual([true, true]);
  });

  test("no command of a batch starts after the deadline", async () => {
    // Each start takes 100 ms, and Pi makes them one after another without a look at the clock.
    const slowStarts = extension(`import("node:diagnostics_channel").then(({ subscribe }) =>
      subscribe("child_process", () => spin(100)));`);
    const commands = Array.from({ length: 30 }, (_, index) => `date +%s%3N > started-${index}`);
    const box = await sandbox(pi, { script: [bash(...commands)], before: [slowStarts] });
    expect(await box.run(["--budget", "2s", "-p", "task"])).toMatchObject({ code: 124 });
    expect(readdirSync(box.cwd).filter((name) => name.startsWith("started")).length).toBeLessThan(20);
  });

  test("one session's stop ends its command, which the host has wrapped, and leaves another's alone", async () => {
    const script = byTask({
      short: [JOB],
      long: [bash("until [ -e cleaned ]; do sleep 0.05; done; touch finished")],
    });
    const box = await sandbox(pi, { script });
    await sdkHost(
      box,
      `const spawnHook = (spawn) => ({ ...spawn, command: "set -u; " + spawn.command + "; true" });
      const customTools = [pi.createBashTool(process.cwd(), { spawnHook })];
      const [a, b] = [await open([ours.turnBudget({ budgetMs: 2000 })], {}, { customTools }), await open()];
      await Promise.all([a.prompt("short"), b.prompt("long")]);`,
    );
    expect(box.stopReasons()).toEqual(["time", "completed"]);
    expect(box.exists("finished")).toBe(true);
  });

  test("a read of a named pipe does not hold a headless Pi", async () => {
    const box = await sandbox(pi, {
      script: [{ tools: [{ name: "read", args: { path: "pipe" } }] }, SILENT],
    });
    execFileSync("mkfifo", [join(box.cwd, "pipe")]);
    const exit = await box.run(["--budget", "2s", "-p", "task"]);
    expect(exit).toMatchObject("execve" in process ? { code: 124 } : { signal: "SIGKILL" });
  });

  test("the agent can clone into an empty folder, also after an earlier request", async () => {
    const box = await sandbox(pi, {
      script: [{}, bash("git init -q ../origin; git clone ../origin . && touch cloned")],
    });
    await box.run(["-p", "first", "second"]);
    expect([box.exists("cloned"), box.exists(".pi/turn-budget/evidence.jsonl")]).toEqual([true, true]);
  });

  test("a setting turns the evidence off", async () => {
    const box = await sandbox(pi);
    box.write("agent/pi-turn-budget/settings.json", { evidence: false });
    await box.run(["-p", "task"]);
    expect(readdirSync(box.cwd)).toEqual([]);
  });
});
