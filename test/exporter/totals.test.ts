import { AggregationTemporality, MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import fc from "fast-check";
import { expect, test } from "vitest";
import { createTotals } from "../../exporters/otel/totals.ts";

class Reader extends MetricReader {
  onForceFlush = async () => {};
  onShutdown = async () => {};
}

function instrumentsOn(meter) {
  const counter = meter.createCounter("counter", { unit: "s", description: "Counts" });
  const histogram = meter.createHistogram("histogram", { advice: { explicitBucketBoundaries: [1, 5] } });
  return (amount, labels) => [counter.add(amount, labels), histogram.record(amount, labels)];
}

const withoutTimes = (metrics) =>
  metrics.map(({ descriptor: { name, unit, description, valueType }, dataPoints, ...rest }) => ({
    ...rest,
    descriptor: { name, unit, description, valueType },
    points: Object.fromEntries(
      dataPoints.map(({ attributes, value }) => [JSON.stringify(attributes), value]),
    ),
  }));

test("the totals are those that the SDK would collect", async () => {
  const measurement = fc.tuple(fc.nat(12), fc.constantFrom("a", "b"));
  await fc.assert(
    fc.asyncProperty(fc.boolean(), fc.array(fc.array(measurement)), async (delta, intervals) => {
      const temporality = delta ? AggregationTemporality.DELTA : AggregationTemporality.CUMULATIVE;
      const reader = new Reader({ aggregationTemporalitySelector: () => temporality });
      const totals = createTotals({ delta, onChange() {} });
      const recorders = [totals, new MeterProvider({ readers: [reader] }).getMeter("sdk")].map(instrumentsOn);
      for (const interval of intervals) {
        for (const [halves, label] of interval) for (const record of recorders) record(halves / 2, { label });
        const theirs = (await reader.collect()).resourceMetrics.scopeMetrics[0]?.metrics ?? [];
        expect(withoutTimes(totals.collect())).toEqual(withoutTimes(theirs));
      }
    }),
  );
});

test("endless labels make a bounded number of series, and lose no count", () => {
  const totals = createTotals({ delta: false, onChange() {} });
  const counter = totals.createCounter("counter");
  for (let label = 0; label < 5000; label++) counter.add(1, { label });
  const [{ dataPoints }] = totals.collect();
  expect([dataPoints.length, dataPoints.at(-1).value]).toEqual([2001, 3000]);
});
