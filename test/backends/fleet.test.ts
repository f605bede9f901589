// The Collector of examples/grafana/fleet, between Pi and the servers.
import { expect, onTestFinished, test } from "vitest";
import { sandbox } from "../support/e2e.ts";
import { type Env, NEWEST_PI } from "../support/pi.ts";
import { startFleetCollector } from "./support/fleet.ts";
import { type Prometheus, startPrometheus } from "./support/prometheus.ts";
import { copy, deliver, from, lasting, many, metricsOf, record } from "./support/simulate.ts";
import { startStack } from "./support/stack.ts";
import { obey, REFUSED, runPaidTool, sessionCost } from "./support/tasks.ts";

const PATIENTLY = { timeout: 60_000, interval: 250 };

async function setUp() {
  const stack = await startStack((close) => onTestFinished(close));
  const collector = await stack.keep(startFleetCollector(stack.jaeger, stack.prometheus));
  return { ...stack, collector, box: await sandbox(NEWEST_PI, { script: obey }) };
}

/** What must not depend on the path that the reports took. */
async function figures(prometheus: Prometheus) {
  const rounded = (expr: string) => prometheus.table(`round(${expr}, 0.001) > 0`);
  return {
    stops: await prometheus.stops(),
    refused: await prometheus.panel("Refused"),
    cost: await rounded("sum by (gen_ai_request_model) (job:pi_turn_budget_cost:increase1h)"),
    shares: await rounded("sum by (le) (job:pi_turn_budget_utilization_bucket:increase1h)"),
    seconds: await rounded(
      "sum by (pi_turn_budget_outcome) (job:pi_turn_budget_duration_seconds_sum:increase1h)",
    ),
    models: Object.keys(await prometheus.bars("Time by model")),
    tools: Object.keys(await prometheus.bars("Time by tool")).sort(),
    paidTools: await prometheus.bars("Cost by tool"),
    repositories: Object.keys(await prometheus.bars("Cost by repository")),
  };
}

test("real Pi counts over all three protocols, and also when it ran while the Collector was down", async () => {
  const { box, collector, jaeger, prometheus } = await setUp();
  const over = (protocol: string): Env => ({
    OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
    OTEL_EXPORTER_OTLP_ENDPOINT: protocol === "grpc" ? collector.grpc : collector.http,
  });

  for (const protocol of ["grpc", "http/json", "http/protobuf"]) {
    expect(await box.run(["-p", "task-work"], over(protocol))).toMatchObject({ code: 0, stderr: "" });
    await box.run(["-p", "task-work"], { ...over(protocol), ...REFUSED });
  }
  await collector.restart(() => box.run(["--budget", "1s", "-p", "task-wait"], over("http/protobuf")));
  await box.run(["-p", "task-delegate"], over("http/protobuf"));

  await expect.poll(prometheus.stops, PATIENTLY).toEqual({ completed: 4, time: 1 });
  await expect.poll(() => prometheus.panel("Cost")).toEqual([expect.closeTo(sessionCost(box), 6)]);
  expect(await prometheus.panel("Refused")).toEqual([3]);
  await expect.poll(() => jaeger.search()).toHaveLength(5);
  expect(collector.complaints()).toEqual([]);
});

test("the same reports give the same figures with the Collector as without it", async () => {
  const { box, collector, prometheus } = await setUp();
  const direct = await startPrometheus();
  onTestFinished(direct.close);
  const reports = await record(async (env) => {
    await box.run(["-p", "task-delegate"], env);
    await box.run(["-p", "task-fail"], env);
    await runPaidTool(box, env);
    await box.run(["--budget", "3s", "-p", "task-hang"], env);
    await box.run(["-p", "task-work"], { ...env, PI_TURN_BUDGET_TOOL_CALLS: "0" });
    await box.run(["-p", "task-work"], { ...env, ...REFUSED });
  }).then((all) => from({ "vcs.repository.name": "api" }, all));

  await deliver(direct.otlp, metricsOf(reports));
  await deliver(collector.http, reports);

  await expect.poll(direct.stops).toEqual({ completed: 2, error: 1, time: 1, tool_calls: 1 });
  await expect
    .poll(() => figures(direct))
    .toMatchObject({ refused: [1], shares: { "+Inf": 5 }, tools: ["bash", "search"], repositories: ["api"] });
  await expect.poll(() => figures(prometheus), PATIENTLY).toEqual(await figures(direct));
  expect(collector.complaints()).toEqual([]);
});

test("10,000 processes count exactly through a restart, in no more series than ten", async ({ annotate }) => {
  const { box, collector, prometheus } = await setUp();
  const completed = lasting(310, 600, await record((env) => box.run(["-p", "task-work"], env)));
  const expired = await record((env) => box.run(["--budget", "3s", "-p", "task-hang"], env));
  const simulate = (index: number) =>
    deliver(
      collector.http,
      from({ "host.name": `runner-${Math.random()}` }, copy(index % 4 === 3 ? expired : completed)),
    );
  const seriesPerStart = () => prometheus.values('count by (instance) ({__name__=~"pi_turn_budget_.+"})');

  await many(10, simulate);
  await expect.poll(prometheus.stops, PATIENTLY).toEqual({ completed: 8, time: 2 });
  const [series] = await seriesPerStart();

  const started = performance.now();
  await many(9990, async (index) => {
    if (index === 5000) await collector.restart();
    await simulate(index + 10);
  });
  const seconds = (performance.now() - started) / 1000;

  await expect.poll(prometheus.stops, PATIENTLY).toEqual({ completed: 7500, time: 2500 });
  expect(await prometheus.panel("Expiry rate")).toEqual([0.25]);
  await expect.poll(() => prometheus.panel("Cost")).toEqual([expect.closeTo(7500 * 0.22 + 2500 * 0.11, 4)]);
  expect(await prometheus.panel("90th percentile, by process")).toEqual([327]);
  expect(await seriesPerStart()).toEqual([series, series]);
  expect(collector.complaints()).toEqual([]);
  await annotate(`${Math.round(9990 / seconds)} processes a second, in ${series} series for each start.`);
});
