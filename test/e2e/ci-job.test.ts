import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cliBox } from "../cli/support.ts";
import { describeEachPi } from "../support/e2e.ts";
import { SILENT } from "../support/fixtures.ts";
import { bash } from "../support/model.ts";
import { ROOT } from "../support/pi.ts";

describeEachPi("the CI job", (pi) => {
  async function startJob(script, tasks, env = {}) {
    const box = await cliBox({ script, env: { GITHUB_RUN_ID: "42", ...env } }, pi);
    const place = { cwd: box.cwd, env: box.env };
    const sh = (line) => execFileSync("sh", ["-ec", line], { ...place, encoding: "utf8", stdio: "pipe" });
    sh(`git init; git config user.name CI; git config user.email ci@example.com
      echo before >notes.txt; echo old >gone.txt; git add .; git commit -m Start; git clone . ../fresh`);
    const job = spawn(join(ROOT, "examples/ci-job/run-agent.sh"), tasks, {
      ...place,
      stdio: "ignore",
      detached: true,
    });
    const artifacts = join(box.cwd, ".git/agent-artifacts");
    return {
      box,
      sh,
      pid: job.pid,
      code: once(job, "close").then(([code]) => code),
      result: () => JSON.parse(readFileSync(join(artifacts, "result.json"), "utf8")),
      applyPatch: () => sh(`cd ../fresh; git apply "${artifacts}/work.patch"`),
    };
  }

  test("runs its tasks under one allowance, and hands them over as text", async () => {
    const task = "--help @notes.txt $(touch ran)";
    const { box, code, result } = await startJob([], [task, "second"]);

    expect(await code).toBe(0);
    expect(result()).toMatchObject({ budgetMs: 1_200_000, limits: { usd: 5 }, correlationId: "github-42-1" });
    expect(result().requests).toHaveLength(2);
    expect(box.model.requests[0].text).toContain(task);
    expect(box.exists("ran")).toBe(false);
  });

  test("saves the whole work after a stop: new, binary, deleted and committed files", async () => {
    const work = `echo after >notes.txt; git commit -qam Notes; rm gone.txt
      mkdir new; echo fresh >'new/a file'; printf '\\0\\1\\377' >new/binary`;
    const { sh, code, result, applyPatch } = await startJob([bash(work), bash("true")], ["task"], {
      USD: "0.20",
    });

    expect(await code).toBe(124);
    expect(result().stopReason).toBe("usd");
    applyPatch();
    expect(sh("diff -r -x .git -x .pi . ../fresh; cat '../fresh/new/a file'")).toBe("fresh\n");
    expect(sh("git status --short")).toBe(" D gone.txt\n?? new/\n");
  });

  test("saves the work when the job is cancelled", async () => {
    const { box, sh, pid, code, applyPatch } = await startJob([bash("echo fresh >new"), SILENT], ["task"]);
    await box.asked(2);

    process.kill(-pid, "SIGTERM");

    expect(await code).toBe(143);
    applyPatch();
    expect(sh("cat ../fresh/new")).toBe("fresh\n");
  });
});
