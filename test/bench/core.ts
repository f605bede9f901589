// The core through the library: a scope with nothing listening, and a ledger that processes share.
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { built } from "../support/hosts.ts";
import { median, report } from "./measure.ts";

const MODEL = { provider: "bench", name: "model" };
const USAGE = { inputTokens: 900, outputTokens: 40, usd: 0.01 };

async function microseconds(times, action) {
  const start = performance.now();
  for (let count = 0; count < times; count++) await action();
  return ((performance.now() - start) * 1000) / times;
}

export async function scopes() {
  const { withBudget } = await import("../../dist/index.js");
  for (const steps of [10, 100]) {
    const request = () =>
      withBudget({ budgetMs: 30_000, usd: 5 }, async (budget) => {
        for (let done = 0; done < steps; done += 2) {
          await budget.model(MODEL, (step) => step.usage(USAGE));
          await budget.tool("tool", () => {});
        }
      });
    const rounds = [];
    for (let round = 0; round < 21; round++) rounds.push(await microseconds(20_000 / steps, request));
    report(
      `\`withBudget\` with ${steps} steps and nothing listening`,
      `${median(rounds).toFixed(0)} µs`,
      steps === 10 ? "≤ 50 µs" : "",
    );
  }
}

/** Prints the CPU time that it took to join the ledger, and that a call took: one claim and one charge. */
const CHILD = `import { withBudget } from ${built("index")};
  const cpuMs = () => { const { user, system } = process.cpuUsage(); return (user + system) / 1000; };
  const calls = Number(process.argv[1]);
  const start = cpuMs();
  await withBudget({ budgetMs: 600_000 }, async (budget) => {
    const joined = cpuMs();
    for (let call = 0; call < calls; call++) await budget.model({ name: "m" }, (step) => step.usage({ usd: 0.01 }));
    console.log(JSON.stringify({ joinMs: joined - start, callMs: (cpuMs() - joined) / calls }));
  });`;

export async function ledger() {
  const { createAllowance } = await import("../../dist/index.js");
  const dir = mkdtempSync(join(tmpdir(), "pi-turn-budget-"));
  process.env.PI_CODING_AGENT_DIR = dir;
  const allowance = createAllowance({ usd: 1e6, modelCalls: 1e7 });

  async function children(count, calls) {
    const args = ["--input-type=module", "-e", CHILD, String(calls)];
    const { value } = await allowance.run(({ env }) =>
      Promise.all(
        Array.from({ length: count }, () => promisify(execFile)(process.execPath, args, { env: env() })),
      ),
    );
    const of = (key) => median(value.map(({ stdout }) => JSON.parse(stdout)[key])).toFixed(2);
    return `${of("callMs")} ms a call, ${of("joinMs")} ms to join`;
  }

  report("A shared ledger, one process", await children(1, 2000), "≤ 0.2 ms a check");
  report("The same, 32 processes that call without a pause", await children(32, 200), "");
  await children(1, 100_000);
  report("One process, after 100,000 calls", await children(1, 2000), "no growth");
  delete process.env.PI_CODING_AGENT_DIR;
  rmSync(dir, { recursive: true });
}
