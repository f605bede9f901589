import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { ROOT } from "../support/pi.ts";
import { ms, open, pairedRounds, report } from "./measure.ts";

const CLI = join(ROOT, "dist/cli.cjs");

/** Leaves a job with this many finished requests. */
const requests = (count) => `
  const { withBudget } = await import(${JSON.stringify(join(ROOT, "dist/index.js"))});
  for (let i = 0; i < ${count}; i++)
    await withBudget({}, (budget) => budget.model({ name: "m" }, (step) => step.usage({ usd: 0.001 })));`;

export async function command(rounds) {
  const box = await open({});
  function time(...args) {
    const start = performance.now();
    const { status } = spawnSync(process.execPath, args, { cwd: box.cwd, env: box.env, stdio: "ignore" });
    if (status !== 0) throw new Error(`${args.join(" ")} exited with ${status}`);
    return { wallMs: performance.now() - start };
  }
  const job = [CLI, "run", "--budget", "20m", "--usd", "50", "--result", "out.json", "--summary", "out.md"];
  const empty = box.write("empty.cjs", "");

  const start = await pairedRounds(rounds, {
    bare: () => time(empty),
    version: () => time(CLI, "--version"),
    run: () => time(...job, "true"),
  });
  report("Node's own start", ms(start.of("bare", "wallMs")));
  report("`--version`, added", ms(start.added("version", "wallMs")));
  report("`run -- true` with limits and both files, added", ms(start.added("run", "wallMs")), "< 30 ms");

  for (const count of [100, 1000]) {
    const program = box.write("requests.mjs", requests(count));
    const { added } = await pairedRounds(Math.ceil(rounds / 10), {
      bare: () => time(program),
      run: () => time(...job, process.execPath, program),
    });
    report(`\`run\` around ${count} requests, added`, ms(added("run", "wallMs")));
  }
  await box.close();
}
