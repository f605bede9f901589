import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, renameSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { addressOf } from "../../exporters/otel/transport/account.ts";
import { parseBatch } from "../../exporters/otel/transport/batch.ts";
import { encodeRequest } from "../../exporters/otel/transport/encode.ts";
import { parseName } from "../../exporters/otel/transport/entry.ts";
import { overflow } from "../../exporters/otel/transport/outbox.ts";
import v1 from "../fixtures/outbox-v1.json";
import { collector } from "../support/e2e.ts";
import { scratchDir } from "../support/scratch.ts";
import { afterOutage, DOWN, pipelineTo, TRACES_ONLY } from "./start-pipeline.ts";

test("version 1 is delivered as it was stored", async () => {
  const otlp = await collector();
  const exporter = pipelineTo(otlp.url);
  for (const [signal, batch] of Object.entries(v1)) {
    const address = addressOf(`${otlp.url}/v1/${signal}`);
    writeFileSync(
      join(exporter.dir, `v1-${Date.now()}-${signal}-${address}-1-900-0badcafe-0.json`),
      JSON.stringify(batch),
    );
  }
  await exporter.request();
  await expect.poll(() => readdirSync(exporter.dir)).toEqual([]);

  const { traceId, spanId, attributes, traceState } = v1.traces.spans[0];
  expect(otlp.spans.find((span) => span.spanId === spanId)).toMatchObject({
    traceId,
    spanId,
    attributes,
    traceState,
    endMs: 1_893_456_001_000,
    resource: v1.traces.resource,
  });
  expect(otlp.points.filter(({ atMs }) => atMs === 1_893_456_001_000)).toMatchObject([
    { value: 3, atMs: 1_893_456_001_000 },
    { bucketCounts: [1, 2], sum: 9.5 },
  ]);
  expect(addressOf("http://me:pw@localhost:4318/v1/traces")).toBe("5122c660abcb3639");
});

test("an attribute that JSON cannot hold costs no span", async () => {
  const otlp = await collector();
  const { pipeline } = pipelineTo(otlp.url, TRACES_ONLY);
  const attributes = { kept: 1, cap: Number.POSITIVE_INFINITY, ratio: Number.NaN, list: ["a", null] };
  pipeline.startSpan("job").end({ attributes });
  await pipeline.drain(10_000);
  expect(otlp.spans.map((span) => span.attributes)).toEqual([{ kept: 1 }]);
});

test("senders that share an outbox send each batch once", async () => {
  const { otlp, later } = await afterOutage(600);
  await Promise.all([later(), later(), later()].map((sender) => sender.request()));
  await expect.poll(() => otlp.spans.length).toBeGreaterThanOrEqual(603);
  expect(new Set(otlp.spans.map(({ spanId }) => spanId)).size).toBe(otlp.spans.length);
});

test("a claim lapses with its process here, and only with its time in another container", async () => {
  const { otlp, dir, files, later } = await afterOutage(5);
  const writer = pipelineTo(otlp.url, TRACES_ONLY);
  writer.record();
  const here = parseName(readdirSync(writer.dir)[0]).claim.host;
  const dead = spawnSync(process.execPath, ["-v"]).pid;
  const [soon, past] = [Date.now() + 60_000, Date.now() - 1];
  const holding = [`${here}-${process.ppid}-${soon}`, `0badcafe-${dead}-${soon}`];
  const lapsed = [
    `${here}-${dead}-${soon}`,
    `${here}-${process.ppid}-${past}`,
    `0badcafe-${process.ppid}-${past}`,
  ];
  for (const [index, claim] of [...holding, ...lapsed].entries())
    renameSync(files[index], files[index].replace(/json$/, `${claim}.json`));

  await later().flush();
  expect(readdirSync(dir)).toEqual(holding.map((claim) => expect.stringContaining(claim)));
});

test("a torn file is dropped and counted, and one that is unreadable or unknown is left alone", async () => {
  const { dir, files, later } = await afterOutage(4);
  truncateSync(files[0], 50);
  // Root can read any file, but not a folder as one.
  rmSync(files[1]);
  mkdirSync(files[1]);
  renameSync(files[2], files[2].replace("/v2-", "/v3-"));
  writeFileSync(join(dir, "notes.txt"), "");
  const sender = later();
  await sender.request();
  expect(sender.counts()).toBe("2 sent, 1 waiting, 1 dropped");
  expect(sender.warnings).toEqual([
    expect.stringContaining("damaged"),
    expect.stringContaining("cannot be read"),
  ]);
  expect(readdirSync(dir)).toEqual(["notes.txt", basename(files[1]), expect.stringMatching(/^v3-/)]);
});

test.for([
  [8, "well", "2 sent, 0 waiting, 0 dropped"],
  [400, "well", "2 sent, 0 waiting, 0 dropped"],
  [8, "down", "0 sent, 2 waiting, 0 dropped"],
  [31, "down", "0 sent, 1 waiting, 1 dropped"],
])("after %i days away, a collector that is %s leaves %s", async ([days, health, counts]) => {
  const { otlp, files, later } = await afterOutage(1);
  renameSync(files[0], files[0].replace(/\/v2-\d+/, `/v2-${Date.now() - days * 86_400_000}`));
  if (health === "down") otlp.misbehave = DOWN;
  const sender = later();
  await sender.request();
  expect(sender.counts()).toBe(counts);
});

test("an old batch of another account is announced for a week before it is dropped", async () => {
  const { dir, files, later } = await afterOutage(1);
  renameSync(files[0], files[0].replace(/\/v2-\d+/, "/v2-1000"));
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  const afterDays = async (days) => {
    vi.setSystemTime(Date.now() + days * 86_400_000);
    const other = later({ OTEL_EXPORTER_OTLP_HEADERS: "key=other" });
    await other.flush();
    return [readdirSync(dir).length, ...other.warnings];
  };
  for (const days of [0, 6]) expect(await afterDays(days)).toEqual([1, expect.stringContaining("resend")]);
  expect(await afterDays(2)).toEqual([0, expect.stringContaining("dropped")]);
});

test("the oldest unclaimed batches make room", () => {
  const entries = [1, 2, 3, 4].map((id) => ({ id, bytes: 10 }));
  const dropped = (limits) =>
    overflow(entries, ({ id }) => id !== 1, { files: 4, bytes: 40, ...limits }).map(({ id }) => id);
  expect([{}, { files: 3 }, { bytes: 25 }].map(dropped)).toEqual([[], [2], [2, 3]]);
});

test("without a disk, data still waits in memory and is sent", async () => {
  const otlp = await collector({ misbehave: DOWN });
  const notAFolder = join(scratchDir(), "file");
  writeFileSync(notAFolder, "");
  const exporter = pipelineTo(otlp.url, TRACES_ONLY, join(notAFolder, "outbox"));
  await exporter.request();
  otlp.misbehave = undefined;
  await exporter.request();
  expect(exporter.counts()).toBe("2 sent, 0 waiting, 0 dropped");
  expect(exporter.warnings[0]).toContain("cannot be written (ENOTDIR)");
});

test("a batch with any field replaced is refused, or can be serialised", () => {
  const paths = (value) =>
    typeof value === "object"
      ? Object.entries(value).flatMap(([key, inner]) => [
          [key],
          ...paths(inner).map((path) => [key, ...path]),
        ])
      : [];
  const replace = (value, [key, ...rest], by) =>
    Object.assign(structuredClone(value), { [key]: rest.length ? replace(value[key], rest, by) : by });
  fc.assert(
    fc.property(
      fc.constantFrom(...paths(v1)),
      fc.option(fc.jsonValue({ maxDepth: 1 }), { nil: undefined }),
      (path, by) => {
        const batch = parseBatch(JSON.stringify(replace(v1, path, by)[path[0]]));
        if (!batch) return;
        for (const protocol of ["http/json", "http/protobuf"])
          expect(encodeRequest({ signal: path[0], protocol }, [batch])).toBeInstanceOf(Uint8Array);
      },
    ),
    { numRuns: 2000 },
  );
});
