// Processes that are too many, too slow or too long ago to run for real.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { startCollector } from "../../support/collector.ts";
import type { Env } from "../../support/pi.ts";
import { fetchOk } from "./programs.ts";

export interface Report {
  path: string;
  body: string;
}

/** What the real processes of `run` send, given these variables. */
export async function record(run: (env: Env) => Promise<unknown>): Promise<Report[]> {
  const witness = await startCollector();
  await run({ OTEL_EXPORTER_OTLP_ENDPOINT: witness.url, OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" });
  await witness.close();
  return witness.posts.map(({ path, body }) => ({ path, body: body.toString() }));
}

/** The same reports from another process, which started at `startMs`. */
export function copy(reports: Report[], startMs = Date.now()): Report[] {
  const id = randomBytes(8).toString("hex");
  const starts = reports.flatMap(({ body }) => body.match(/(?<="startTimeUnixNano":")\d+/g) ?? []);
  const shift = BigInt(startMs) * 1_000_000n - BigInt(starts.sort()[0]);
  return reports.map(({ path, body }) => ({
    path,
    body: body
      .replace(/(?<=UnixNano":")\d+/g, (nanos) => String(BigInt(nanos) + shift))
      .replace(/(?<="traceId":")\w{16}/g, id)
      .replace(/(?<="service.instance.id","value":\{"stringValue":")/g, `${id}-`),
  }));
}

const post = (url: string, { path, body }: Report) =>
  fetchOk(url + path, { method: "POST", headers: { "content-type": "application/json" }, body });

/** In order, and again while the server is away, as the outbox does. */
export async function deliver(url: string, reports: Report[]): Promise<void> {
  for (const report of reports) {
    for (let tries = 1; ; tries++) {
      try {
        await (await post(url, report)).arrayBuffer();
        break;
      } catch (error) {
        if (tries === 600) throw error;
        await sleep(100);
      }
    }
  }
}

/** Calls `simulate` with each number below `count`, eight at a time. */
export async function many(count: number, simulate: (index: number) => Promise<void>): Promise<void> {
  let next = 0;
  const work = async () => {
    while (next < count) await simulate(next++);
  };
  await Promise.all(Array.from({ length: 8 }, work));
}

const wire = (attributes: Record<string, string>) =>
  Object.entries(attributes).map(([key, stringValue]) => ({ key, value: { stringValue } }));

/** The same reports, with more resource attributes. */
export const from = (resource: Record<string, string>, reports: Report[]): Report[] =>
  reports.map(({ path, body }) => ({
    path,
    body: body.replaceAll('"resource":{"attributes":[', `$&${JSON.stringify(wire(resource)).slice(1, -1)},`),
  }));

/** The same reports of one request, had it taken `elapsedS` of `budgetS`. */
export function lasting(elapsedS: number, budgetS: number, reports: Report[]): Report[] {
  const observed = { "pi.turn_budget.duration": elapsedS, "pi.turn_budget.utilization": elapsedS / budgetS };
  const times = { "pi.turn_budget.elapsed_ms": elapsedS, "pi.turn_budget.budget_ms": budgetS };

  function revise(_key, node) {
    if (node?.key in times) node.value = { intValue: times[node.key] * 1000 };
    for (const point of node?.histogram?.dataPoints ?? []) {
      const value = observed[node.name];
      const bucket = point.explicitBounds.filter((bound) => bound < value).length;
      const bucketCounts = point.bucketCounts.map((_, index) => Number(index === bucket));
      Object.assign(point, { sum: value, min: value, max: value, bucketCounts });
    }
    return node;
  }
  return reports.map(({ path, body }) => ({ path, body: JSON.stringify(JSON.parse(body, revise)) }));
}

export const metricsOf = (reports: Report[]) => reports.filter(({ path }) => path === "/v1/metrics");
