// Prometheus forgets a series after 15 days, and would count all of it again.
import { expect, onTestFinished, test, vi } from "vitest";
import { collector } from "../support/e2e.ts";
import { requestEvents } from "../support/events.ts";
import { pipelineTo } from "./start-pipeline.ts";

const DAY_MS = 86_400_000;

async function longLived() {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  const otlp = await collector();
  const exporter = pipelineTo(otlp.url, { OTEL_BSP_SCHEDULE_DELAY: "600000" });

  /** The last value of each of a metric's series, the oldest series first. */
  function series(name) {
    const points = otlp.points.filter((point) => point.name === `pi.turn_budget.${name}`);
    return [...new Map(points.map(({ attributes, value }) => [JSON.stringify(attributes), value])).values()];
  }
  return { ...exporter, otlp, series, wait: (days) => vi.setSystemTime(Date.now() + days * DAY_MS) };
}

test("a process that reports after 20 silent days says nothing of its earlier requests", async () => {
  const { otlp, request, series, wait } = await longLived();
  for (let count = 0; count < 3; count++) await request();
  wait(20);
  otlp.points.length = 0;
  await request();
  expect([series("armed"), series("requests")]).toEqual([[1], [1]]);
});

test("a process in daily use starts new series each week, and they add up", async () => {
  const { request, series, wait } = await longLived();
  for (let day = 0; day < 16; day++) {
    await request();
    wait(1);
  }
  expect(series("requests")).toEqual([7, 7, 2]);
});

test("the old series' last report still arrives if it was unsent", async () => {
  const { otlp, record, request, series, wait } = await longLived();
  record();
  wait(8);
  await request();
  expect(series("requests")).toEqual([1, 1]);
  expect(otlp.total("pi.turn_budget.armed")).toBe(2);
});

test("a request that is open as the week ends is armed and ended in one series", async () => {
  const { pipeline, flush, request, series, wait } = await longLived();
  const [armed, released] = requestEvents(5);
  wait(6.9);
  pipeline.onEvent(armed);
  pipeline.save();
  wait(0.2);
  pipeline.onEvent(released);
  await flush();
  await request();
  expect([series("armed"), series("requests")]).toEqual([
    [1, 1],
    [1, 1],
  ]);
});
