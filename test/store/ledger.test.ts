import { execFile } from "node:child_process";
import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { Ledger } from "../../src/core/ledger.ts";
import { createAllowance, withBudget } from "../../src/index.ts";
import { openCap } from "../../src/kit/caps.ts";
import { joinLedger, LedgerFile } from "../../src/store/ledger-file.ts";
import { formatLedgerLine } from "../../src/store/ledger-line.ts";
import { built } from "../support/hosts.ts";
import { scratchDir } from "../support/scratch.ts";

const newPath = () => join(scratchDir(), "ledgers", "test.jsonl");
const open = (path) => joinLedger(new Ledger(), path);

function ownerOf(path) {
  const ledger = new Ledger();
  ledger.journal = new LedgerFile(ledger, path, "owner");
  return ledger;
}

function useScratchAgentDir() {
  vi.stubEnv("PI_CODING_AGENT_DIR", scratchDir());
  onTestFinished(() => vi.unstubAllEnvs());
}

const node = (env, body, ...args) =>
  promisify(execFile)(
    process.execPath,
    ["--input-type=module", "-e", `import { withBudget } from ${built("index")}; ${body}`, ...args],
    { env },
  );

/** Waits until eight are there, and then calls its model until it is refused. */
const RACER = `import fs from "node:fs";
  let calls = 0;
  await withBudget({}, async (budget) => {
    fs.appendFileSync(process.argv[1], "x");
    while (fs.statSync(process.argv[1]).size < 8);
    for (;;) await budget.model({ name: "m" }, (step) => (calls++, step.usage({ usd: 0.01 })));
  });
  console.log(calls);`;

async function race(limits) {
  useScratchAgentDir();
  const line = join(scratchDir(), "start");
  const result = await createAllowance(limits).run(({ env }) =>
    Promise.all(Array.from({ length: 8 }, () => node(env(), RACER, line))),
  );
  return { ...result, calls: result.value.reduce((sum, { stdout }) => sum + Number(stdout), 0) };
}

test("with eight processes racing, a limit on calls admits exactly that many", async () => {
  expect(await race({ modelCalls: 2000 })).toMatchObject({
    calls: 2000,
    modelCalls: 2000,
    usage: { usd: 20 },
  });
});

test("with eight processes racing, dollars overshoot by no more than the calls in flight", async () => {
  const { calls, usage, requests } = await race({ usd: 20 });
  expect(calls).toSatisfy((count) => count >= 2000 && count < 2008);
  expect(usage.usd).toBe(calls / 100);
  expect(requests.map(({ stopReason }) => stopReason)).toEqual(Array(8).fill("usd"));
});

test("a child process is stopped by its parent's stop", async () => {
  useScratchAgentDir();
  let child;
  await withBudget({ modelCalls: 1 }, async (budget) => {
    const waits = `await budget.model({ name: "m" }, (step) => step.usage({})); console.log("ready"); await new Promise(() => {});`;
    child = node(
      budget.env(),
      `console.log((await withBudget({}, async (budget) => { ${waits} })).stopReason);`,
    );
    await new Promise((resolve) => child.child.stdout.once("data", resolve));
    await budget.model({ name: "m" }, () => {});
  });
  expect((await child).stdout).toBe("ready\nmodel_calls\n");
});

test("whatever is torn or foreign in the file, all readers agree, and lose that line alone", () => {
  const whole = formatLedgerLine({ spent: { usd: 100 } });
  const damage = fc.oneof(
    fc.nat(whole.length - 1).map((length) => whole.slice(0, length)),
    fc.json().map((json) => `{"v":1,"checkpoint":${json}}`),
    fc.constantFrom(whole.replace('"v":1', '"v":2'), whole.replace("100", "-5"), "\0\0\xff"),
  );
  const action = fc.tuple(fc.nat(2), fc.option(damage, { freq: 2 }));
  fc.assert(
    fc.property(fc.array(action, { maxLength: 20 }), (actions) => {
      const path = newPath();
      const ledgers = [open(path), open(path), open(path)];
      const granted = actions.map(([writer, junk]) => {
        if (junk !== null) appendFileSync(path, `\n${junk}`);
        ledgers[writer].record({ spent: { usd: 0.1 } });
        return ledgers[writer].record({ claim: "toolCalls", limit: 5 });
      });
      expect(granted).toEqual(actions.map((_, index) => index < 5));
      for (const ledger of [...ledgers, open(path)]) {
        ledger.sync();
        expect(ledger.spent).toMatchObject({
          usd: actions.length / 10,
          toolCalls: Math.min(5, actions.length),
        });
      }
    }),
    { numRuns: 100 },
  );
});

test("a day's and a session's ledger of version 1 are found and read", () => {
  const agentDir = scratchDir();
  for (const [name, which] of [
    ["day", "2030-01-31"],
    ["session", "s1"],
  ]) {
    cpSync(
      new URL("../fixtures/ledger-v1.jsonl", import.meta.url),
      join(agentDir, `pi-turn-budget/ledgers/${name}-${which}.jsonl`),
    );
    expect(openCap(name, which, 1, undefined, { agentDir }).ledger).toMatchObject({
      spent: { usd: 0.33, inputTokens: 300, outputTokens: 30, modelCalls: 3, toolCalls: 1 },
      terms: { limits: { modelCalls: 5 }, ending: "completed" },
    });
  }
});

test("a newcomer to a long ledger reads only its end", () => {
  const path = newPath();
  for (let writer = 0; writer < 250; writer++) {
    const ledger = open(path);
    for (let call = 0; call < 20; call++) ledger.record({ spent: { usd: 0.01 } });
  }
  const late = new Ledger();
  late.onEntry = vi.fn();
  expect(joinLedger(late, path).spent.usd).toBe(50);
  expect(late.onEntry.mock.calls.length).toBeLessThan(500);
  expect(statSync(path).mode & 0o077).toBe(0);
});

test("an owner makes no file, and brings its spend along when a guest has made one", () => {
  const path = newPath();
  const owner = ownerOf(path);
  owner.record({ spent: { usd: 1 } });
  owner.sync();
  expect(existsSync(dirname(path))).toBe(false);

  const guest = open(path);
  guest.record({ spent: { usd: 2 } });
  for (const ledger of [owner, guest]) ledger.sync();
  expect([owner.spent.usd, guest.spent.usd]).toEqual([3, 3]);
});

test("ledgers that have lain for a week are removed, and a session's after three months", () => {
  const dir = dirname(newPath());
  mkdirSync(dir);
  for (const [name, days] of Object.entries({ old: 8, recent: 6, "session-old": 91, "session-recent": 89 })) {
    const then = new Date(Date.now() - days * 86_400_000);
    writeFileSync(join(dir, `${name}.jsonl`), "");
    utimesSync(join(dir, `${name}.jsonl`), then, then);
  }
  open(join(dir, "new.jsonl"));
  expect(readdirSync(dir).sort()).toEqual(["new.jsonl", "recent.jsonl", "session-recent.jsonl", "swept"]);
});

test("an owner whose file was removed puts its spend back", () => {
  const path = newPath();
  const owner = ownerOf(path);
  owner.journal.open();
  owner.record({ spent: { usd: 1 } });
  rmSync(path);
  owner.sync();
  expect([owner.spent.usd, open(path).spent.usd]).toEqual([1, 1]);
});
