// The shipped rules on real Prometheus, for all that is not a plain one-shot process.
import { expect, onTestFinished, test } from "vitest";
import { rpc, sandbox } from "../support/e2e.ts";
import { NEWEST_PI } from "../support/pi.ts";
import { startPrometheus } from "./support/prometheus.ts";
import { copy, deliver, many, metricsOf, record } from "./support/simulate.ts";
import { obey, sessionCost } from "./support/tasks.ts";

const MINUTE = 60_000;

async function setUp() {
  const prometheus = await startPrometheus();
  onTestFinished(prometheus.close);
  const env = { OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: `${prometheus.otlp}/v1/metrics` };
  return { prometheus, box: await sandbox(NEWEST_PI, { script: obey, env }) };
}

test("a live session and one-shot processes add up, and a spend limit is no expiry", async () => {
  const { box, prometheus } = await setUp();
  const session = rpc(box);
  await session.prompt("answer");
  await box.settled(1);
  await session.prompt("answer again");
  await box.settled(2);
  await session.prompt("/budget 1s");
  await session.prompt("task-wait");
  await box.settled(3);
  await box.run(["-p", "answer"]);
  await box.run(["-p", "task-work"], { PI_TURN_BUDGET_TOOL_CALLS: "0" });

  await expect.poll(prometheus.stops).toEqual({ completed: 3, time: 1, tool_calls: 1 });
  await expect.poll(() => prometheus.values("job:pi_turn_budget_expired:ratio1h")).toEqual([0.2]);
});

test("a sub-agent's expiry is exported but not counted, and the budget line is the parent's", async () => {
  const { box, prometheus } = await setUp();

  expect(await box.run(["-p", "task-overreach"])).toMatchObject({ code: 0 });

  const nestedExpiries =
    'pi_turn_budget_requests_total{pi_turn_budget_nested="true", pi_turn_budget_outcome="expired"}';
  await expect.poll(() => prometheus.values(nestedExpiries)).toEqual([1]);
  await expect.poll(prometheus.stops).toEqual({ completed: 1 });
  await expect.poll(() => prometheus.values("job:pi_turn_budget_expired:ratio1h")).toEqual([0]);
  await expect
    .poll(() => prometheus.panel("Duration against budget"))
    .toEqual([expect.any(Number), expect.closeTo(120)]);
});

test("processes that share a fixed instance ID count apart, and a sub-agent's cost counts once", async () => {
  const { box, prometheus } = await setUp();
  box.env.OTEL_RESOURCE_ATTRIBUTES = "service.instance.id=runner-1";

  await box.run(["-p", "task-delegate"]);
  await box.run(["-p", "task-work"]);

  await expect.poll(prometheus.stops).toEqual({ completed: 2 });
  expect(sessionCost(box)).toBeCloseTo(0.66);
  expect(await prometheus.panel("Cost")).toEqual([expect.closeTo(0.66)]);
});

test("a killed process's request becomes unknown once the process has been silent", async () => {
  const { box, prometheus } = await setUp();
  const rule = (await prometheus.rules()).find(({ name }) => name === "job:pi_turn_budget_unknown:count1h");
  await box.run(["-p", "answer"]);
  const doomed = box.start(["-p", "task-wait"]);
  await expect.poll(() => prometheus.values("sum(pi_turn_budget_armed_total)")).toEqual([2]);
  expect(await prometheus.values(rule.query)).toEqual([0]);

  doomed.child.kill("SIGKILL");
  await doomed.exited;

  expect(await prometheus.values(rule.query, Date.now() + 6 * MINUTE)).toEqual([1]);
});

test("the count is exact for 5,000 processes in an hour", async ({ annotate }) => {
  const box = await sandbox(NEWEST_PI, { script: obey });
  const kinds = [
    await record((env) => box.run(["-p", "task-work"], env)),
    await record((env) => box.run(["--budget", "1s", "-p", "task-wait"], env)),
  ].map(metricsOf);
  const prometheus = await startPrometheus({ every: "15s" });
  onTestFinished(prometheus.close);

  const start = Date.now() - 50 * MINUTE;
  await many(5000, (index) => deliver(prometheus.otlp, copy(kinds[index % 2], start + index * 500)));

  const patiently = { timeout: 120_000, interval: 500 };
  await expect.poll(prometheus.stops, patiently).toEqual({ completed: 2500, time: 2500 });
  await expect
    .poll(
      () => prometheus.values('sum(job:pi_turn_budget_utilization_bucket:increase1h{le="+Inf"})'),
      patiently,
    )
    .toEqual([5000]);
  for (const { name, evaluationTime } of await prometheus.groups())
    await annotate(`One evaluation of ${name} took ${evaluationTime.toFixed(2)} s.`);
});
