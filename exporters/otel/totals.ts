// This process's counters and histograms. The SDK's can be read only asynchronously, which a process
// that is crashing cannot wait for.
import { type Attributes, type HrTime, type MetricOptions, ValueType } from "@opentelemetry/api";
import { millisToHrTime } from "@opentelemetry/core";
import {
  AggregationTemporality,
  DataPointType,
  type Histogram,
  type MetricData,
} from "@opentelemetry/sdk-metrics";
import type { SimpleMeter } from "./mapping/metrics.ts";

/** Past this many series of one metric, new labels share one. The SDK has the same limit and name. */
const MOST_SERIES = 2000;
const OVERFLOW = { "otel.metric.overflow": true };

interface Point<Value> {
  attributes: Attributes;
  startTime: HrTime;
  value: Value;
}

export interface TotalsOptions {
  /** Whether each collection starts the counts anew. */
  delta: boolean;
  /** Called just before each change. */
  onChange(): void;
}

export interface Totals extends SimpleMeter {
  /** The result shares the live values, so store it at once. */
  collect(): MetricData[];
  /** Forgets all counts, and gives each point from now on these labels too. */
  restart(labels: Attributes): void;
}

export function createTotals({ delta, onChange }: TotalsOptions): Totals {
  const aggregationTemporality = delta ? AggregationTemporality.DELTA : AggregationTemporality.CUMULATIVE;
  const metrics: { head: object; points: Map<string, Point<unknown>> }[] = [];
  let labels: Attributes = {};

  /** Gives the function that finds the point for some labels. */
  function define<Value>(name: string, options: MetricOptions, kind: object, zero: () => Value) {
    const { description = "", unit = "" } = options;
    const descriptor = { name, description, unit, valueType: ValueType.DOUBLE };
    const points = new Map<string, Point<Value>>();
    metrics.push({ head: { descriptor, aggregationTemporality, ...kind }, points });

    return (asked: Attributes = {}): Point<Value> => {
      onChange();
      const attributes = points.size < MOST_SERIES || points.has(JSON.stringify(asked)) ? asked : OVERFLOW;
      const key = JSON.stringify(attributes);
      const point = points.get(key) ?? {
        attributes: { ...attributes, ...labels },
        startTime: millisToHrTime(Date.now()),
        value: zero(),
      };
      points.set(key, point);
      return point;
    };
  }

  return {
    createCounter(name, options = {}) {
      const pointFor = define(
        name,
        options,
        { dataPointType: DataPointType.SUM, isMonotonic: true },
        () => 0,
      );
      return {
        add(amount, attributes) {
          pointFor(attributes).value += amount;
        },
      };
    },
    createHistogram(name, options = {}) {
      const boundaries = options.advice?.explicitBucketBoundaries ?? [];
      const empty = (): Histogram => ({
        count: 0,
        buckets: { boundaries, counts: [0, ...boundaries.map(() => 0)] },
      });
      const pointFor = define(name, options, { dataPointType: DataPointType.HISTOGRAM }, empty);
      return {
        record(amount, attributes) {
          const { value } = pointFor(attributes);
          const bucket = boundaries.filter((bound) => bound < amount).length;
          value.buckets.counts[bucket] = Number(value.buckets.counts[bucket]) + 1;
          value.count++;
          value.sum = (value.sum ?? 0) + amount;
          value.min = Math.min(value.min ?? amount, amount);
          value.max = Math.max(value.max ?? amount, amount);
        },
      };
    },
    restart(newLabels) {
      labels = newLabels;
      for (const { points } of metrics) points.clear();
    },
    collect() {
      const endTime = millisToHrTime(Date.now());
      return metrics.flatMap(({ head, points }) => {
        const dataPoints = [...points.values()].map((point) => ({ ...point, endTime }));
        if (delta) points.clear();
        return dataPoints.length > 0 ? ({ ...head, dataPoints } as MetricData) : [];
      });
    },
  };
}
