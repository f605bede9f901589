import { describe, expect, test } from "vitest";
import { version } from "../../package.json";
import { answering } from "../support/collector.ts";
import { collector } from "../support/e2e.ts";
import { KEPT, pipelineTo, TRACES_ONLY } from "./start-pipeline.ts";

describe("the standard variables", () => {
  test("set headers, compression, protocol and the resource", async () => {
    const otlp = await collector();
    await pipelineTo(otlp.url, {
      OTEL_EXPORTER_OTLP_HEADERS: "authorization=Bearer%20abc, x-team=all",
      OTEL_EXPORTER_OTLP_TRACES_HEADERS: "X-Team=traces",
      OTEL_EXPORTER_OTLP_COMPRESSION: "gzip",
      OTEL_EXPORTER_OTLP_METRICS_PROTOCOL: "http/json",
      OTEL_RESOURCE_ATTRIBUTES: "service.name=ci,team=core",
    }).request();

    const headersOf = (signal) => otlp.posts.find(({ path }) => path.endsWith(signal)).headers;
    expect(headersOf("traces")).toMatchObject({
      authorization: "Bearer abc",
      "x-team": "traces",
      "content-encoding": "gzip",
      "content-type": "application/x-protobuf",
    });
    expect(headersOf("metrics")).toMatchObject({ "x-team": "all", "content-type": "application/json" });
    expect(otlp.spans[0].resource).toMatchObject({
      "service.name": "ci",
      "service.version": version,
      team: "core",
    });
  });

  test.for(["key=a%0Asecret", "a=1,secret", "key=secret€"])(
    "headers that cannot be sent (%s) are named, not shown, and the data waits",
    async (headers) => {
      const otlp = await collector();
      const exporter = pipelineTo(otlp.url, { ...TRACES_ONLY, OTEL_EXPORTER_OTLP_HEADERS: headers });
      await exporter.request();
      expect(exporter.warnings).toEqual([expect.stringMatching(/^OTEL_EXPORTER_OTLP_HEADERS (?!.*secret)/)]);
      expect([exporter.counts(), otlp.posts]).toEqual([KEPT, []]);
    },
  );

  test("limit the spans in an upload, and the length of a value", async () => {
    const otlp = await collector();
    const limits = { OTEL_BSP_MAX_EXPORT_BATCH_SIZE: "2", OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT: "3" };
    const exporter = pipelineTo(otlp.url, { ...TRACES_ONLY, ...limits });
    for (let count = 0; count < 5; count++) exporter.record();
    await exporter.flush();
    expect([otlp.posts.length, otlp.spans.length]).toEqual([3, 5]);
    expect(otlp.spans[0].attributes["pi.turn_budget.outcome"]).toBe("rel");
  });

  test("the metrics count what is not sampled, with few labels and an instance each", async () => {
    const otlp = await collector();
    for (const elapsedMs of [400, 1000])
      await pipelineTo(otlp.url, { OTEL_TRACES_SAMPLER: "always_off" }).request(elapsedMs);

    expect(otlp.spans).toEqual([]);
    expect(new Set(otlp.points.map(({ resource }) => resource["service.instance.id"])).size).toBe(2);
    const labels = { "pi.turn_budget.nested": false, "pi.turn_budget.outcome": "expired" };
    expect(
      otlp.points.slice(5).map(({ name, attributes, value, sum }) => [name, attributes, value, sum]),
    ).toEqual([
      ["pi.turn_budget.armed", { "pi.turn_budget.nested": false }, 1, undefined],
      ["pi.turn_budget.requests", { ...labels, "pi.turn_budget.stop_reason": "time" }, 1, undefined],
      ["pi.turn_budget.duration", labels, 1, 1],
      ["pi.turn_budget.utilization", labels, 1, 1],
      [
        "pi.turn_budget.time",
        { "pi.turn_budget.nested": false, "pi.turn_budget.kind": "other" },
        1,
        undefined,
      ],
    ]);
    expect(otlp.points[3].sum).toBe(0.4);
  });

  test.for([
    ["cumulative", [2]],
    ["delta", [1, 1]],
  ])("%s metrics come through an outage as %j", async ([temporality, values]) => {
    const otlp = await collector({ misbehave: answering(401) });
    const exporter = pipelineTo(otlp.url, { OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE: temporality });
    await exporter.request();
    otlp.misbehave = undefined;
    await exporter.request();
    expect(
      otlp.points.filter(({ name }) => name === "pi.turn_budget.requests").map(({ value }) => value),
    ).toEqual(values);
  });

  test("processes that are given one instance ID still have series of their own", async () => {
    const otlp = await collector();
    const env = { OTEL_RESOURCE_ATTRIBUTES: "service.instance.id=runner-1" };
    for (let run = 0; run < 3; run++) await pipelineTo(otlp.url, env).request();
    expect(otlp.total("pi.turn_budget.requests")).toBe(3);
  });

  test("an idle process keeps reporting, and retries what waits", async () => {
    const otlp = await collector({ misbehave: answering(503) });
    await pipelineTo(otlp.url, { OTEL_METRIC_EXPORT_INTERVAL: "200" }).request(5, 500);
    otlp.misbehave = undefined;
    await expect
      .poll(() => otlp.spans.length > 0 && otlp.points.length >= 10, { timeout: 15_000 })
      .toBe(true);
  });
});
