// What a long session pays, and how sharp its deadlines are.
import { startCollector } from "../support/collector.ts";
import { CALL_CUSTOM, customTool, SILENT } from "../support/fixtures.ts";
import { sdkHost } from "../support/hosts.ts";
import { BARE, exportingTo, median, ms, open, pairedRounds, quantile, report } from "./measure.ts";

/** For SDK host scripts: `ask()` runs one request in an empty conversation, so that Pi's own cost stays level. */
export const ASK = `
  const session = await open();
  async function ask() {
    await session.prompt("task");
    session.sessionManager.resetLeaf();
    session.agent.state.messages = [];
  }`;

export async function runHost(options, body) {
  const box = await open(options);
  const { stdout, stderr, code } = await sdkHost(box, body);
  await box.close();
  if (code !== 0) throw new Error(stderr);
  return { ...JSON.parse(stdout), model: box.model };
}

/** CPU for `requests` requests after `warmUp` others, with their export. */
async function addedCpu(rounds, options, warmUp, requests) {
  const otlp = await startCollector({ misbehave: (_post, response) => response.end() });
  const body = `${ASK}
    for (let i = 0; i < ${warmUp}; i++) await ask();
    await ours.flushTelemetry();
    const before = process.cpuUsage();
    for (let i = 0; i < ${requests}; i++) await ask();
    await ours.flushTelemetry();
    const { user, system } = process.cpuUsage(before);
    console.log(JSON.stringify({ cpuMs: (user + system) / 1000, peakMb: process.resourceUsage().maxRSS / 1024 }));`;
  const { added } = await pairedRounds(rounds, {
    bare: () => runHost({ ...options, ...BARE }, body),
    on: () => runHost({ ...options, ...exportingTo(otlp) }, body),
  });
  await otlp.close();
  return { cpuMs: added("on", "cpuMs"), peakMb: added("on", "peakMb") };
}

export async function warmSession(rounds) {
  const few = Math.ceil(rounds / 12);
  report(
    "CPU per request in a warm session",
    ms((await addedCpu(few, {}, 300, 500)).cpuMs / 500),
    "≤ 1.5 ms",
  );

  for (const calls of [500, 5000]) {
    const batch = { tools: Array(calls / 5).fill(CALL_CUSTOM.tools[0]) };
    const script = (_request, index) => (index % 6 < 5 ? batch : {});
    const { cpuMs, peakMb } = await addedCpu(few, { script, after: [customTool("")] }, 1, 1);
    report(
      `CPU per tool call, in a request of ${calls}; peak memory`,
      `${ms(cpuMs / calls)}; ${peakMb.toFixed(1)} MB`,
      "≤ 0.1 ms",
    );
  }

  const chunks = 20_000;
  const streamed = await addedCpu(few, { script: () => ({ chunks }) }, 1, 1);
  report("CPU per streamed chunk", `${((1000 * streamed.cpuMs) / chunks).toFixed(1)} µs`);
}

export async function sharpness() {
  const otlp = await startCollector();
  const { env } = exportingTo(otlp);
  const { deadlines, aborts, model } = await runHost(
    { script: () => SILENT, env: { ...env, PI_TURN_BUDGET_MS: "200" } },
    `const deadlines = [], aborts = [];
    const session = await open([(api) => {
      api.events.on("pi-turn-budget:armed", ({ deadlineAt }) => deadlines.push(Date.parse(deadlineAt)));
      api.on("context", (_event, ctx) => ctx.signal.addEventListener("abort", () => aborts.push(Date.now())));
    }]);
    while (deadlines.length < 200) await session.prompt("task");
    console.log(JSON.stringify({ deadlines, aborts }));`,
  );
  await otlp.close();
  const late = aborts.map((at, index) => at - deadlines[index]);
  const closed = model.requests.map(
    ({ at, closedAt }) => closedAt - deadlines.find((deadline) => deadline >= at),
  );
  report(
    "Deadline to abort, of 200: least, p99",
    `${Math.min(...late)} ms, ${quantile(late, 0.99)} ms`,
    "≥ 0, ≤ 5 ms",
  );
  report(
    "Deadline to the model's socket closed: median, p99",
    `${median(closed)} ms, ${quantile(closed, 0.99)} ms`,
    "≤ 5 ms",
  );
}
