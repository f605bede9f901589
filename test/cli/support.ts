// The built command, in a sandbox where `pi`, `node` and `pi-turn-budget` are on the path.
import { chmodSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import Ajv from "ajv";
import { expect } from "vitest";
import schema from "../../src/cli/result-v1.schema.json";
import { listProcesses } from "../../src/support/process-tree.ts";
import { sandbox } from "../support/e2e.ts";
import { NEWEST_PI, ROOT } from "../support/pi.ts";

export const CLI = join(ROOT, "dist/cli.cjs");

const matchesSchema = new Ajv({ allowUnionTypes: true }).compile(schema);

export const isAlive = (pid) => listProcesses().some((info) => info.pid === Number(pid));

export async function cliBox(options = {}, pi = NEWEST_PI) {
  const box = await sandbox(pi, options);
  for (const [name, script] of Object.entries({ pi: pi.cli, "pi-turn-budget": CLI }))
    chmodSync(box.write(`bin/${name}`, `#!/bin/sh\nexec node "${script}" "$@"\n`), 0o755);
  box.env.PATH = [join(box.root, "bin"), dirname(process.execPath), box.env.PATH].join(delimiter);
  const read = (name) => readFileSync(join(box.cwd, name), "utf8");
  let programs = 0;

  function cli(args, env = {}) {
    const started = box.node([CLI, ...args], env);
    started.child.stdin.end();
    return started.exited;
  }

  /** Leaves stdin open. */
  const startJob = (flags, script, env = {}) =>
    box.node(
      [CLI, "run", ...flags, "--result", "out.json", "--summary", "summary.md", "--", "sh", "-c", script],
      env,
    );

  function result() {
    const written = JSON.parse(read("out.json"));
    expect(matchesSchema(written) || matchesSchema.errors).toBe(true);
    return written;
  }

  return {
    ...box,
    cli,
    read,
    startJob,
    result,
    /** Runs a shell script as a job, to its end. */
    async job(flags, script, env = {}) {
      const { child, exited } = startJob(flags, script, env);
      child.stdin.end();
      const exit = await exited;
      expect(result().exitCode, exit.stderr).toBe(exit.code);
      return { ...exit, result: result(), summary: read("summary.md") };
    },
    /** The shell command for a program with the library and `spend(budget, usd)` in scope. */
    program(body) {
      const source = `
        import { withBudget } from ${JSON.stringify(join(ROOT, "dist/index.js"))};
        const spend = (budget, usd) => budget.model({ name: "m" }, (step) => step.usage({ usd }));
        ${body}`;
      return `node "${box.write(`program-${++programs}.mjs`, source)}"`;
    },
    waitFor: (name) => expect.poll(() => box.exists(name)).toBe(true),
  };
}
