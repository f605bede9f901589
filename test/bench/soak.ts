// npm run soak: a very long session, a crowd of processes that are killed at random, and such a crowd with sub-agents under a cap.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Ledger } from "../../src/core/ledger.ts";
import { today } from "../../src/kit/caps.ts";
import { joinLedger, ledgerPath } from "../../src/store/ledger-file.ts";
import { startCollector } from "../support/collector.ts";
import { byTask, childPi, extension, SILENT } from "../support/fixtures.ts";
import { bash } from "../support/model.ts";
import { NEWEST_PI, readJsonLines } from "../support/pi.ts";
import { exportingTo, open } from "./measure.ts";
import { ASK, runHost } from "./warm.ts";

const REQUESTS = 10_000;
const PROCESSES = 200;
const AT_A_TIME = 8;

async function longSession() {
  const otlp = await startCollector();
  // Pi keeps every entry of a session, so each is dropped here to leave only what this package holds.
  const { samples } = await runHost(
    { env: { ...exportingTo(otlp).env, NODE_OPTIONS: "--expose-gc" } },
    `${ASK} const samples = [];
    for (let done = 1; done <= ${REQUESTS}; done++) {
      await ask();
      session.sessionManager.newSession();
      if (done % 2000) continue;
      await ours.flushTelemetry();
      gc();
      const handles = process.report.getReport().libuv.length;
      samples.push({ done, heapMb: Number((process.memoryUsage().heapUsed / 1e6).toFixed(1)), handles });
    }
    console.log(JSON.stringify({ samples }));`,
  );
  await otlp.close();
  console.table(samples);
  assert.equal(otlp.requestSpans().length, REQUESTS);
  assert.ok(samples.at(-1).heapMb - samples[0].heapMb < 3, "the heap grew");
  assert.ok(samples.at(-1).handles <= samples[0].handles + 2, "handles leaked");
}

const LOG_EVENTS = `import { appendFileSync } from "node:fs";
  export default (pi) => ["armed", "released", "expired"].forEach((type) => pi.events.on("pi-turn-budget:" + type,
    (event) => appendFileSync("events.jsonl", JSON.stringify({ ...event, pid: process.pid }) + "\\n")));`;

async function crowd() {
  let otlp = await startCollector();
  const collectors = [otlp];
  const steps = [{}, { delayMs: 300 }, bash("sleep 0.1"), SILENT];
  const box = await open({
    script: () => steps[Math.floor(Math.random() * steps.length)],
    before: [LOG_EVENTS],
    env: { ...exportingTo(otlp).env, PI_TURN_BUDGET_MS: "2000" },
  });
  const killedAt = new Map();
  let started = 0;
  let working = true;

  async function work() {
    while (started++ < PROCESSES) {
      const { child, exited } = box.start(["--no-session", "-p", "task"]);
      const kill = () => child.kill("SIGKILL") && killedAt.set(child.pid, Date.now());
      const timer = Math.random() < 0.4 ? setTimeout(kill, 1000 + Math.random() * 4000) : undefined;
      await exited;
      clearTimeout(timer);
    }
  }

  async function comeAndGo() {
    while (working) {
      await sleep(Math.random() * 4000);
      await otlp.close();
      await sleep(Math.random() * 4000);
      otlp = await startCollector({ port: otlp.port });
      collectors.push(otlp);
    }
  }

  const outages = comeAndGo();
  await Promise.all(Array.from({ length: AT_A_TIME }, work));
  working = false;
  await outages;
  for (let last = 0; last < 3; last++) await box.run(["--no-session", "-p", "task"]);
  const events = readJsonLines(readFileSync(join(box.cwd, "events.jsonl"), "utf8"));
  await Promise.all([box.close(), otlp.close()]);

  const received = collectors
    .flatMap((each) => each.requestSpans())
    .map(({ attributes }) => attributes["pi.turn_budget.request_id"]);
  const ends = events.filter((event) => "elapsedMs" in event);
  const missing = ends.filter(({ requestId }) => !received.includes(requestId));
  const lost = missing.filter(({ pid, occurredAt }) => !(killedAt.get(pid) - Date.parse(occurredAt) <= 100));
  const invented = received.filter((id) => !ends.some(({ requestId }) => requestId === id));
  console.table({
    outages: collectors.length - 1,
    killed: killedAt.size,
    armed: events.length - ends.length,
    ended: ends.length,
    "killed within 100 ms of the end, and missing": missing.length - lost.length,
    lost: lost.length,
    "spans without an end": invented.length,
    "sent twice": received.length - new Set(received).size,
  });
  assert.deepEqual({ lost, invented }, { lost: [], invented: [] });
}

/** Notes each answer after the package has charged it, which it has by the next step. */
const LOG_SPEND =
  extension(`pi.events.on("turn-budget:activity", ({ type, kind, usage }) => type === "activity" && kind === "model" && usage &&
  process.getBuiltinModule("fs").appendFileSync("spend.jsonl", JSON.stringify(usage) + "\\n"));`);

/** Each call costs $0.11, and the cap runs out before the processes do. */
async function cappedFamilies() {
  const [capUsd, callUsd] = [20, 0.11];
  const child = childPi(NEWEST_PI, "--no-session -p inner");
  const script = byTask({ outer: [bash(child, child)], inner: [bash("sleep 0.2")] });
  const box = await open({ script, after: [LOG_SPEND], env: { PI_TURN_BUDGET_DAY_USD: String(capUsd) } });
  let [started, killed, stopped] = [0, 0, 0];

  async function work() {
    while (started++ < PROCESSES / 4) {
      const { child, exited } = box.start(["--no-session", "-p", "outer"]);
      const timer =
        Math.random() < 0.3
          ? setTimeout(() => child.kill("SIGKILL"), 1000 + Math.random() * 5000)
          : undefined;
      const { code, signal } = await exited;
      clearTimeout(timer);
      killed += Number(signal === "SIGKILL");
      stopped += Number(code === 124);
    }
  }
  await Promise.all(Array.from({ length: AT_A_TIME / 2 }, work));
  // For the children of those that were killed.
  await sleep(10_000);

  const { usd } = joinLedger(new Ledger(), ledgerPath(box, `day-${today()}`)).spent;
  const charged = Math.round(usd / callUsd);
  const seen = readJsonLines(readFileSync(join(box.cwd, "spend.jsonl"), "utf8")).length;
  const asked = box.model.requests.length;
  await box.close();
  console.table({
    killed,
    "stopped or refused": stopped,
    "calls asked": asked,
    "answers seen": seen,
    "calls charged": charged,
    usd,
  });
  assert.ok(charged >= seen, "spend was lost");
  assert.ok(charged <= Math.min(asked, seen + killed), "spend was counted twice");
  assert.ok(usd >= capUsd && usd < capUsd + callUsd * 3 * AT_A_TIME, "the cap did not hold");
}

const SOAKS = { longSession, crowd, cappedFamilies };
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SOAKS)) await SOAKS[name]();
