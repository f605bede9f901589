// `run` around commands that are not Pi.
import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { version } from "../../package.json";
import { cliBox, isAlive } from "../cli/support.ts";

describe("the command line", () => {
  test("has help and a version", async () => {
    const box = await cliBox();
    expect(await box.cli(["--version"])).toMatchObject({ code: 0, stdout: `${version}\n` });
    for (const args of [["--help"], ["run", "-h"], ["export", "--help"]])
      expect(await box.cli(args)).toMatchObject({ code: 0, stdout: expect.stringContaining("--wrap-up") });
  });

  test.for([
    [[], "Give one of run"],
    [["walk"], '"walk" is not one of run'],
    [["run", "--usd", "five", "touch", "ran"], "--usd must be an amount in dollars"],
    [["run", "--result", ".", "touch", "ran"], ". cannot be written (EISDIR)"],
    [["run", "--summary", "/dev/null/x", "touch", "ran"], "/dev/null/x cannot be written"],
    [["export", "all"], "export takes one of test, flush, resend"],
  ])("refuses %j with 2, and runs nothing", async ([args, message]) => {
    const box = await cliBox();
    expect(await box.cli(args)).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining(message),
    });
    expect(box.exists("ran")).toBe(false);
  });
});

test("says in one line that the working folder is gone", async () => {
  const exit = await (await cliBox()).job([], "mkdir gone; cd gone; rmdir ../gone; pi-turn-budget report");
  expect(exit).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^pi-turn-budget: ENOENT.*cwd.*\n$/m),
  });
});

describe("run", () => {
  test("passes bytes and arguments through untouched, and exits as the command did", async () => {
    const box = await cliBox();
    const bytes = randomBytes(1_000_000);
    writeFileSync(join(box.cwd, "in"), bytes);
    const inner = `sh -c 'cat; printf "%s|" "$@" >&2; exit 7' sh '$(touch ran)' --help ''`;

    const exit = await box.job([], `cat in | { pi-turn-budget run ${inner}; echo $? >code; } | cat >out`);

    expect(readFileSync(join(box.cwd, "out")).equals(bytes)).toBe(true);
    expect(exit).toMatchObject({ stdout: "", stderr: "$(touch ran)|--help||" });
    expect(box.read("code")).toBe("7\n");
  });

  test.for([
    ["exit 0", 0, "completed"],
    ["exit 3", 3, "error"],
    ["kill -KILL $$", 137, "error"],
  ])("reports `%s` as %i", async ([script, code, stopReason]) => {
    const exit = await (await cliBox()).job([], script);
    expect(exit).toMatchObject({ code, stderr: "", result: { stopReason, requests: [], traceId: null } });
  });

  test.for([
    ["no-such-program", 127],
    ["./plain.txt", 126],
    ["./plain.txt/x", 126],
    ["..", 126],
  ])("exits for %s as a shell does, with a result", async ([program, code]) => {
    const box = await cliBox();
    box.write("project/plain.txt", "");
    const exit = await box.cli(["run", "--result", "out.json", "--", program]);
    expect(exit).toMatchObject({ code, stderr: expect.stringContaining(program) });
    expect(box.result()).toMatchObject({ exitCode: code, stopReason: "error" });
  });

  test("ends the whole tree at the deadline: SIGTERM, then SIGKILL", async () => {
    const box = await cliBox();
    const script = `
      (sleep 60 & echo $! >orphan)
      node -e 'console.log(child_process.spawn("sleep", ["60"], { detached: true }).pid)' >detached &
      sh -c 'trap "" TERM; echo $$ >stubborn; sleep 60' &
      trap 'echo tidied; exit 0' TERM
      wait`;

    const exit = await box.job(["--budget", "3s", "--grace", "1s"], script);

    expect(exit).toMatchObject({
      code: 124,
      stdout: "tidied\n",
      result: { stopReason: "time", budgetMs: 3000 },
    });
    expect(exit.stderr).toContain("stopped by a deadline");
    expect(exit.summary).toContain("stopped by a deadline");
    for (const name of ["orphan", "detached", "stubborn"]) {
      expect(Number(box.read(name))).toBeGreaterThan(0);
      expect(isAlive(box.read(name)), name).toBe(false);
    }
  });

  test("names a script's missing interpreter", async () => {
    const box = await cliBox();
    writeFileSync(join(box.cwd, "dos.sh"), "#!/bin/sh\r\n", { mode: 0o755 });
    const exit = await box.cli(["run", "./dos.sh"]);
    expect(exit).toMatchObject({
      code: 127,
      stderr: expect.stringContaining("its interpreter was not found"),
    });
  });

  test("waits for background work that ends within the grace, and counts it", async () => {
    const box = await cliBox();
    const late = box.program("await withBudget({}, (budget) => spend(budget, 1));");
    const exit = await box.job(["--grace", "50s"], `${late} &`);
    expect(exit).toMatchObject({ code: 0, stderr: "", result: { usage: { usd: 1 } } });
  });

  test.for([
    [["--grace", "0.2s"], 0, "left running: sleep"],
    [["--grace", "50s", "--budget", "1s"], 124, "stopped by a deadline"],
  ])("with %j leaves no background process behind", async ([flags, code, message]) => {
    const box = await cliBox();
    const exit = await box.job(flags, "sleep 100 & echo $! >pid");
    expect(exit).toMatchObject({ code, stderr: expect.stringContaining(message) });
    expect(isAlive(box.read("pid"))).toBe(false);
  });

  test.for(["INT", "TERM", "HUP", "QUIT"])(
    "forwards SIG%s and no other, and writes both files",
    async (name) => {
      const box = await cliBox();
      const listener = box.program(`
      for (const signal of ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"])
        process.on(signal, () => { console.log(signal); setTimeout(process.exit, 200, 9); });
      setInterval(() => {}, 1000);
      (await import("node:fs")).writeFileSync("ready", "");`);
      const { child, exited } = box.startJob([], `exec ${listener}`);
      await box.waitFor("ready");

      child.kill(`SIG${name}`);

      expect(await exited).toMatchObject({ code: 9, stdout: `SIG${name}\n` });
      expect(box.result()).toMatchObject({ stopReason: "aborted", exitCode: 9 });
      expect(box.read("summary.md")).toContain("cancelled");
    },
  );

  test("dies of SIGINT if the command did, and kills what ignores it", async () => {
    const box = await cliBox();
    const script = `sh -c 'trap "" INT TERM; echo $$ >pid; mv pid deaf; sleep 60' & exec sleep 60`;
    const { child, exited } = box.startJob(["--grace", "0.2s"], script);
    await box.waitFor("deaf");

    child.kill("SIGINT");

    expect((await exited).signal).toBe("SIGINT");
    expect(box.result().exitCode).toBe(130);
    expect(isAlive(box.read("deaf"))).toBe(false);
  });

  test("forwards SIGUSR1 and carries on", async () => {
    const box = await cliBox();
    const { child, exited } = box.startJob([], "trap 'exit 0' USR1; : >ready; while :; do sleep 0.1; done");
    await box.waitFor("ready");
    child.kill("SIGUSR1");
    expect((await exited).code).toBe(0);
    expect(box.result().stopReason).toBe("completed");
  });

  test("shares a count among parallel programs, exactly", async () => {
    const box = await cliBox();
    const loop = box.program(
      "await withBudget({}, async (budget) => { for (;;) await spend(budget, 0.25); });",
    );

    const { result } = await box.job(["--model-calls", "40"], `for i in 1 2 3 4; do ${loop} & done; wait`);

    expect(result).toMatchObject({ exitCode: 124, modelCalls: 40, usage: { usd: 10 } });
    expect(result.requests).toHaveLength(4);
    expect(result.requests.reduce((sum, { usage }) => sum + usage.usd, 0)).toBe(10);
  });

  test("exits 124 for a request's own stop, although a later step succeeded", async () => {
    const box = await cliBox();
    const stopped = box.program("await withBudget({ budgetMs: 20 }, () => new Promise(() => {}));");
    const { result } = await box.job([], `${stopped}; ${box.program("await withBudget({}, () => {});")}`);
    expect(result).toMatchObject({
      exitCode: 124,
      stopReason: "time",
      requests: [{ stopReason: "time" }, { stopReason: "completed", budgetMs: 120_000 }],
    });
  });

  test("lists a vanished request with what it had spent", async () => {
    const box = await cliBox();
    const killed = box.program(`await withBudget({ name: "outer" }, async (budget) => {
      await spend(budget, 1);
      await withBudget({ name: "inner" }, (inner) => spend(inner, 2));
      process.kill(process.pid, "SIGKILL");
    });`);

    const { result, summary } = await box.job([], `${killed}; true`);

    expect(result).toMatchObject({ exitCode: 0, usage: { usd: 3 }, usageIncomplete: true });
    expect(result.requests).toMatchObject([
      { name: "outer", stopReason: "vanished", usage: { usd: 3 } },
      { name: "inner", stopReason: "completed", parentId: result.requests[0].requestId },
    ]);
    expect(summary).toMatch(/`outer` \| vanished .* ≥ \$3\.00 \|\n\| 2 \| `inner` in 1 /);
  });

  test("counts a job inside a job in both", async () => {
    const box = await cliBox();
    const step = box.program("await withBudget({}, (budget) => spend(budget, 1));");
    const inner = `pi-turn-budget run --usd 50 --budget 1h --result inner.json ${step}`;

    const { result } = await box.job(["--usd", "1", "--budget", "10m"], `${inner}; ${inner}`);

    expect(result.requests).toMatchObject([{ stopReason: "completed" }, { stopReason: "refused" }]);
    expect(JSON.parse(box.read("inner.json"))).toMatchObject({ exitCode: 124, usage: { usd: 0 } });
    expect(JSON.parse(box.read("inner.json")).budgetMs).toBeLessThan(600_000);
  });

  test("exits 124 after a job inside ran out of time, though no request says so", async () => {
    const exit = await (await cliBox()).job([], "pi-turn-budget run --budget 1s sleep 30; true");
    expect(exit).toMatchObject({ code: 124, result: { stopReason: "time", requests: [] } });
  });

  test("starts nothing after an inherited deadline", async () => {
    const box = await cliBox();
    const exit = await box.job([], "touch ran", { PI_TURN_BUDGET_DEADLINE: "2020-01-01T00:00:00Z" });
    expect([exit.code, exit.result.stopReason, box.exists("ran")]).toEqual([124, "time", false]);
  });

  test.for([
    [{ GITHUB_RUN_ID: "42", GITHUB_RUN_ATTEMPT: "2" }, "github-42-2"],
    [{ CI_JOB_ID: "7" }, "gitlab-7"],
    [{ GITHUB_RUN_ID: "42", PI_TURN_BUDGET_CORRELATION_ID: "mine" }, "mine"],
  ])("takes the correlation ID from %j", async ([env, correlationId]) => {
    const box = await cliBox();
    const { result } = await box.job([], box.program("await withBudget({}, () => {});"), env);
    expect(result).toMatchObject({ correlationId, requests: [{ correlationId }] });
  });

  test("replaces the result, appends to the summary, and makes their folders", async () => {
    const box = await cliBox();
    box.write("project/out.json", "stale");
    box.write("project/summary.md", "earlier");
    const { summary, code } = await box.job([], "test ! -e out.json");
    expect(code).toBe(0);
    expect(summary).toMatch(/^earlier\n\n### Turn budget: completed\n/);

    const exit = await box.cli(["run", "--result", "a/b/out.json", "--summary", "", "rm", "-r", "a"]);
    expect([exit.code, box.exists("a/b/out.json")]).toEqual([0, true]);
  });

  test("fails if the result cannot be written in the end", async () => {
    const exit = await (await cliBox()).cli(["run", "--result", "out", "mkdir", "out"]);
    expect(exit).toMatchObject({ code: 1, stderr: expect.stringContaining("out cannot be written") });
  });
});
