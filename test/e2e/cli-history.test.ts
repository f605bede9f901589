import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { cliBox } from "../cli/support.ts";
import { bash } from "../support/model.ts";

async function afterOneRequest() {
  const box = await cliBox({ script: [bash("true")] });
  await box.run(["-p", "task"]);
  return box;
}

test.for([["report"], ["report", "7d"], ["last"]])("%s %s prints what Pi does", async (args) => {
  const box = await afterOneRequest();
  const { stdout, stderr } = await box.run(["-p", `/budget ${args.join(" ")}`]);
  expect(stdout + stderr).toContain("$0.22");
  expect(await box.cli(args)).toMatchObject({ code: 0, stdout: stdout + stderr, stderr: "" });
});

test("--json gives the figures", async () => {
  const box = await afterOneRequest();
  const json = async (...args) => JSON.parse((await box.cli([...args, "--json"])).stdout);
  expect(await json("report", "2", "weeks")).toMatchObject({ requests: 1, cost: { usd: 0.22 } });
  expect(await json("last")).toMatchObject({ stopReason: "completed", usage: { usd: 0.22 } });
});

test("report --all takes in the other projects", async () => {
  const box = await afterOneRequest();
  const elsewhere = async (flags) => (await box.job([], `cd ..; pi-turn-budget report ${flags}`)).stdout;
  expect(await elsewhere("")).toContain("no requests yet");
  expect(await elsewhere("--all")).toMatch(/all projects.*\$0\.22/s);
});

test("with nothing recorded, report is empty and last fails", async () => {
  const box = await cliBox();
  expect(await box.cli(["report"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("no requests"),
  });
  expect(await box.cli(["last", "--json"])).toMatchObject({ code: 1, stdout: "" });
  expect((await box.cli(["report", "soon"])).code).toBe(2);
});

// `script` gives the command a terminal, and takes other arguments on macOS.
test.runIf(process.platform === "linux")(
  "last has colours on a terminal, unless NO_COLOR is set",
  async () => {
    const box = await afterOneRequest();
    const onTerminal = (env) =>
      execFileSync("script", ["-qec", "pi-turn-budget last", "/dev/null"], {
        cwd: box.cwd,
        env: { ...box.env, TERM: "xterm-256color", ...env },
        encoding: "utf8",
      });
    expect(onTerminal({})).toContain("\x1b[32m✓ Done");
    expect(onTerminal({ NO_COLOR: "1" })).toMatch(/^✓ Done/);
    expect(onTerminal({ NO_COLOR: "1" })).not.toContain("\x1b");
  },
);
