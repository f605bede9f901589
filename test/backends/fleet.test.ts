// The Collector of examples/grafana/fleet, between Pi and the servers.
import { expect, onTestFinished, test } from "vitest";
import { sandbox } from "../support/e2e.ts";
import { NEWEST_PI } from "../support/pi.ts";
import { startFleetCollector } from "./support/fleet.ts";
import { copy, deliver, from, lasting, many, record } from "./support/simulate.ts";
import { startStack } from "./support/stack.ts";
import { obey } from "./support/tasks.ts";

const PATIENTLY = { timeout: 60_000, interval: 250 };

async function setUp() {
  const stack = await startStack((close) => onTestFinished(close));
  const collector = await stack.keep(startFleetCollector(stack.jaeger, stack.prometheus));
  return { ...stack, collector, box: await sandbox(NEWEST_PI, { script: obey }) };
}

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
