import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { startPipeline } from "../../exporters/otel/pipeline.ts";
import { answering, decodeSpans } from "../support/collector.ts";
import { collector } from "../support/e2e.ts";
import { requestEvents } from "../support/events.ts";
import { scratchDir } from "../support/scratch.ts";
import { afterOutage, DOWN, DROPPED, KEPT, pipelineTo, SENT, TRACES_ONLY } from "./start-pipeline.ts";

const dripping = (status) => (_post, response) => {
  response.writeHead(status);
  const timer = setInterval(() => response.write(" "), 20);
  return response.on("close", () => clearInterval(timer));
};
const hangingUp = (_post, response) => response.destroy();
const when = (applies, misbehave) => (post, response) => applies(post) && misbehave(post, response);
const firstTimes = (times, misbehave) => when(() => times-- > 0, misbehave);
const spanIds = ({ decoded }) => decodeSpans(decoded).map(({ spanId }) => spanId);
const storedSpanId = (file) => JSON.parse(readFileSync(file, "utf8")).spans[0].spanId;

describe("a collector's answer", () => {
  // A `partial_success` with one rejected span.
  const rejectingOne = (_post, response) => response.end(Buffer.of(0x0a, 2, 0x08, 1));

  test.for([
    ...[302, 400, 401, 403, 404, 413, 415, 500].map((status) => [status, answering(status), KEPT]),
    ["in time", () => true, KEPT],
    ["500", dripping(500), KEPT],
    ["web page", (_post, response) => response.setHeader("content-type", "text/html").end("<html>"), KEPT],
    ["rejected part", rejectingOne, DROPPED],
  ])("%s is not retried", async ([sign, misbehave, counts]) => {
    const otlp = await collector({ misbehave });
    const exporter = pipelineTo(otlp.url, { ...TRACES_ONLY, OTEL_EXPORTER_OTLP_TIMEOUT: "1000" });
    await exporter.request();
    expect(exporter.counts()).toBe(counts);
    expect(exporter.warnings).toEqual([expect.stringContaining(String(sign))]);
    expect(otlp.posts).toHaveLength(1);
  });

  test.for([
    ...[408, 429, 502, 503, 504].map((status) => [status, answering(status)]),
    ["a closed connection", hangingUp],
  ])("%s is retried within the flush, without a word", async ([, misbehave]) => {
    const otlp = await collector({ misbehave: firstTimes(2, misbehave) });
    const exporter = pipelineTo(otlp.url, TRACES_ONLY);
    await exporter.request();
    expect([exporter.counts(), exporter.warnings, otlp.posts.length]).toEqual([SENT, [], 3]);
  });

  test("retries back off, and end with the time", async () => {
    const otlp = await collector({ misbehave: answering(503) });
    const exporter = pipelineTo(otlp.url, TRACES_ONLY);
    await exporter.request(5, 1800);
    expect([exporter.counts(), exporter.warnings]).toEqual([KEPT, [expect.stringMatching(/503.*kept/)]]);
    expect(otlp.posts.length).toBeLessThanOrEqual(5);
  });

  test("a short Retry-After is waited for", async () => {
    const times = [];
    const throttle = firstTimes(1, answering(503, { "retry-after": "1" }));
    const otlp = await collector({ misbehave: when(() => times.push(Date.now()), throttle) });
    const exporter = pipelineTo(otlp.url, TRACES_ONLY);
    await exporter.request();
    expect(exporter.counts()).toBe(SENT);
    expect(times[1] - times[0]).toBeGreaterThan(990);
  });

  test.for(["90", new Date(Date.now() + 3_600_000).toUTCString()])(
    "a long Retry-After holds for other processes, but not for another account",
    async (retryAfter) => {
      const otlp = await collector({
        misbehave: firstTimes(1, answering(429, { "retry-after": retryAfter })),
      });
      const first = pipelineTo(otlp.url, TRACES_ONLY);
      await first.request();
      await first.request();
      const second = pipelineTo(otlp.url, TRACES_ONLY, first.dir);
      await second.request();
      expect([otlp.posts.length, second.warnings]).toEqual([1, [expect.stringMatching(/pause.*kept/)]]);
      await pipelineTo(
        otlp.url,
        { ...TRACES_ONLY, OTEL_EXPORTER_OTLP_HEADERS: "key=b" },
        first.dir,
      ).request();
      expect(otlp.spans).toHaveLength(1);
    },
  );

  test("a 200 whose body never ends counts as taken when the flush is cut off", async () => {
    const exporter = pipelineTo((await collector({ misbehave: dripping(200) })).url, TRACES_ONLY);
    await exporter.request(5, 1000);
    expect(exporter.counts()).toBe(SENT);
  });

  test("an empty 200 is taken, whatever its content type", async () => {
    const otlp = await collector({ misbehave: answering(200, { "content-type": "text/html" }) });
    const exporter = pipelineTo(otlp.url, TRACES_ONLY);
    await exporter.request(5, Number.POSITIVE_INFINITY);
    expect(exporter.counts()).toBe(SENT);
  });

  test("one refused batch is dropped, and does not cost those sent with it", async () => {
    const otlp = await collector({ misbehave: when(({ body }) => body.includes("expired"), answering(400)) });
    const exporter = pipelineTo(otlp.url, TRACES_ONLY);
    for (const elapsedMs of [1000, 5, 5, 5, 5]) exporter.record(elapsedMs);
    await exporter.flush();
    expect(exporter.counts()).toBe("4 sent, 0 waiting, 1 dropped");
    expect(exporter.warnings).toEqual([expect.stringMatching(/400.*dropped/)]);
  });

  test("an upload that is too large is divided, down to the spans of one batch", async () => {
    const { otlp, files, later } = await afterOutage(4);
    const batch = JSON.parse(readFileSync(files[0], "utf8"));
    const spans = [1, 2, 3, 4, 5].map((id) => ({ ...batch.spans[0], spanId: String(id).repeat(16) }));
    rmSync(files[0]);
    writeFileSync(files[0].replace(/(-traces-\w+)-1-/, "$1-5-"), JSON.stringify({ ...batch, spans }));
    otlp.misbehave = when((post) => spanIds(post).length > 2, answering(413));
    expect(await later().pipeline.drain(10_000)).toEqual({ waiting: 0, stranded: 0 });
    expect([otlp.spans.length, new Set(otlp.spans.map(({ spanId }) => spanId)).size]).toEqual([8, 8]);
  });

  test.for([402, 409, 410, 431])("%i from a collector that was well costs no data", async (status) => {
    const otlp = await collector();
    const exporter = pipelineTo(otlp.url, TRACES_ONLY);
    await exporter.request();
    otlp.misbehave = answering(status);
    await exporter.request();
    otlp.misbehave = undefined;
    await exporter.request();
    expect(exporter.counts()).toBe("3 sent, 0 waiting, 0 dropped");
    expect(exporter.warnings).toEqual([expect.stringMatching(`${status}.*kept`)]);
  });

  test.for([
    ["is sampled", { OTEL_TRACES_SAMPLER: "always_off" }, []],
    [
      "is exported",
      { OTEL_TRACES_EXPORTER: "none" },
      [expect.stringMatching(/404.*Check .*_ENDPOINT.*kept/)],
    ],
  ])("a passing 404 for metrics loses no count where no trace %s", async ([, env, warnings]) => {
    const otlp = await collector({ misbehave: answering(404) });
    const first = pipelineTo(otlp.url, env);
    await first.request();
    otlp.misbehave = undefined;
    await pipelineTo(otlp.url, env, first.dir).request();
    expect([otlp.total("pi.turn_budget.requests"), first.warnings]).toEqual([2, warnings]);
  });

  test("a 404 for metrics is a failure on a server that gets no traces", async () => {
    const [traces, wrong] = [await collector(), await collector({ misbehave: answering(404) })];
    const { pipeline, config, request, warnings } = pipelineTo(wrong.url, {
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${traces.url}/v1/traces`,
    });
    await request();
    expect(warnings).toEqual([expect.stringContaining("Check OTEL_EXPORTER_OTLP_ENDPOINT")]);
    expect(pipeline.status(config.targets[1]).waiting).toBe(1);
    expect(await pipeline.probe(config.targets[1])).toMatchObject({ accepted: false });
  });

  test("a 404 is a failure on an endpoint that was set for metrics", async () => {
    const otlp = await collector({ misbehave: answering(404) });
    const exporter = pipelineTo(undefined, { OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: `${otlp.url}/metrics` });
    await exporter.request();
    expect(exporter.warnings).toEqual([expect.stringContaining("Check OTEL_EXPORTER_OTLP_METRICS_ENDPOINT")]);
  });

  test("a notice that throws stops nothing", async () => {
    const otlp = await collector({ misbehave: firstTimes(1, DOWN) });
    const pipeline = startPipeline(pipelineTo(otlp.url, TRACES_ONLY).config, scratchDir(), () => {
      throw new Error("stale");
    });
    requestEvents(5).forEach(pipeline.onEvent);
    await pipeline.flush(10_000);
    expect(await pipeline.drain(10_000)).toEqual({ waiting: 0, stranded: 0 });
  });
});

describe("a backlog", () => {
  test.for(["http/protobuf", "http/json"])("of 100 processes leaves in one run, as %s", async (protocol) => {
    const otlp = await collector({ misbehave: DOWN });
    const [env, dir] = [
      { OTEL_EXPORTER_OTLP_PROTOCOL: protocol, OTEL_BSP_SCHEDULE_DELAY: "600000" },
      scratchDir(),
    ];
    for (let count = 0; count < 100; count++) {
      const exporter = pipelineTo(otlp.url, env, count ? scratchDir() : dir);
      await exporter.request();
      if (count) cpSync(exporter.dir, dir, { recursive: true });
    }
    otlp.misbehave = () => sleep(150);
    await pipelineTo(otlp.url, env, dir).request();
    expect([otlp.spans.length, otlp.total("pi.turn_budget.requests")]).toEqual([101, 101]);
  });

  test("goes beside the process's own data, so a slow collector gets it too", async () => {
    const { otlp, later } = await afterOutage(2);
    otlp.misbehave = () => sleep(600);
    await later().request();
    expect(otlp.spans).toHaveLength(3);
  });

  test("is not sent on every run to a collector that answers too late, nor lost", async () => {
    const { otlp, later } = await afterOutage(1);
    otlp.misbehave = () => true;
    for (let run = 0; run < 4; run++) await later().request(5, 700);
    const uploaded = otlp.posts.flatMap(spanIds);
    expect(uploaded).toEqual([...new Set(uploaded)]);

    otlp.misbehave = undefined;
    await later().request();
    expect(new Set(otlp.spans.map(({ spanId }) => spanId)).size).toBe(6);
  });

  test.for([
    ["fails", answering(500)],
    ["is busy", answering(503)],
    ["hangs up", hangingUp],
    ["hangs", () => true],
  ])("passes a batch on which the collector %s, and lets that one rest", async ([, misbehave]) => {
    const { otlp, files, later } = await afterOutage(6);
    const poison = storedSpanId(files[0]);
    const isPoisoned = (post) => spanIds(post).includes(poison);
    otlp.misbehave = when(isPoisoned, misbehave);
    const run = () => later({ OTEL_EXPORTER_OTLP_TIMEOUT: "500" }).request(5, 1800);
    const resting = () => readdirSync(dirname(files[0])).map((name) => name.includes("restsUntil"));
    for (let runs = 0; runs < 8 && String(resting()) !== "true"; runs++) await run();
    expect(resting()).toEqual([true]);

    otlp.posts.length = 0;
    await run();
    expect(otlp.posts.map(isPoisoned)).toEqual([false]);
    otlp.misbehave = undefined;
    expect(await later().pipeline.drain(10_000)).toEqual({ waiting: 0, stranded: 0 });
  });

  test("is not fed one by one to a collector that calls everything too large", async () => {
    const { otlp, later } = await afterOutage(40);
    const sender = later();
    otlp.misbehave = answering(413);
    await sender.pipeline.drain(10_000);
    expect(sender.counts()).toBe("0 sent, 40 waiting, 0 dropped");
    expect(otlp.posts.length).toBeLessThan(12);
  });

  test("is neither fed whole nor lost to a collector that refuses everything", async () => {
    const { otlp, later } = await afterOutage(40);
    otlp.misbehave = answering(400);
    const sender = later();
    await sender.request();
    expect(sender.counts()).toBe("0 sent, 41 waiting, 0 dropped");
    expect(otlp.posts.length).toBeLessThanOrEqual(4);
  });
});

describe("for a command", () => {
  test("a probe says whether the collector accepted, and a drain what is left", async () => {
    const { otlp, later } = await afterOutage(3);
    const { pipeline, config } = later();
    otlp.misbehave = answering(401);
    expect(await pipeline.probe(config.targets[0])).toMatchObject({ accepted: false });
    expect(await pipeline.drain(10_000)).toEqual({ waiting: 3, stranded: 0 });
    otlp.misbehave = undefined;
    expect(await pipeline.probe(config.targets[0])).toMatchObject({ accepted: true });
    expect(await pipeline.drain(10_000)).toEqual({ waiting: 0, stranded: 0 });
  });

  test("a span of its own takes a parent, and gives one", async () => {
    const otlp = await collector();
    const { pipeline } = pipelineTo(otlp.url, TRACES_ONLY);
    const [traceId, parentSpanId] = ["a".repeat(32), "b".repeat(16)];
    const job = pipeline.startSpan("job", {
      traceparent: `00-${traceId}-${parentSpanId}-01`,
      attributes: { a: 1 },
    });
    job.end({ attributes: { b: ["x"] }, error: "stopped" });
    await pipeline.drain(10_000);
    expect(otlp.spans).toMatchObject([
      {
        name: "job",
        traceId,
        parentSpanId,
        attributes: { a: 1, b: ["x"] },
        status: { code: 2, message: "stopped" },
      },
    ]);
    expect(job).toMatchObject({ traceId, traceparent: `00-${traceId}-${otlp.spans[0].spanId}-01` });
  });
});
