import protobuf from "protobufjs";
import { expect, test } from "vitest";
import { decodeSpans } from "../support/collector.ts";
import { collector } from "../support/e2e.ts";
import { grpcCollector } from "./grpc-collector.ts";
import { KEPT, pipelineTo, SENT, TRACES_ONLY } from "./start-pipeline.ts";

const GRPC = { OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" };
const GRPC_TRACES = { ...TRACES_ONLY, ...GRPC };

const { root } = protobuf.parse(`syntax = "proto3";
  message Status { int32 code = 1; repeated Any details = 3; }
  message Any { string type_url = 1; RetryInfo value = 2; }
  message RetryInfo { Duration retry_delay = 1; }
  message Duration { int64 seconds = 1; int32 nanos = 2; }`);

function exhaustedFor(retryDelay) {
  const details = [{ typeUrl: "type.googleapis.com/google.rpc.RetryInfo", value: { retryDelay } }];
  const status = root.lookupType("Status").encode({ code: 8, details }).finish();
  return { "grpc-status": 8, "grpc-status-details-bin": status.toString("base64").replaceAll("=", "") };
}

test.for(["none", "gzip"])("both signals arrive with their headers, compression %s", async (compression) => {
  const otlp = await grpcCollector();
  const exporter = pipelineTo(`127.0.0.1:${otlp.port}`, {
    ...GRPC,
    OTEL_EXPORTER_OTLP_INSECURE: "true",
    OTEL_EXPORTER_OTLP_HEADERS: "X-Key=abc",
    OTEL_EXPORTER_OTLP_COMPRESSION: compression,
  });
  await exporter.request();
  expect([exporter.counts(), exporter.warnings]).toEqual([SENT, []]);
  expect(otlp.spans).toMatchObject([{ name: "invoke_agent pi" }]);
  expect(otlp.points).toContainEqual(expect.objectContaining({ name: "pi.turn_budget.requests", value: 1 }));
  expect(otlp.calls.map((headers) => headers["x-key"])).toEqual(["abc", "abc"]);
});

test.for([
  [{ "grpc-status": 16 }, /UNAUTHENTICATED\. Check the credentials/],
  [{ "grpc-status": 12 }, /UNIMPLEMENTED\. Check OTEL_EXPORTER_OTLP_ENDPOINT/],
  [{ "grpc-status": 13, "grpc-message": "secret" }, /INTERNAL: it is failing\. The data is kept/],
  [exhaustedFor({ seconds: 200 }), /RESOURCE_EXHAUSTED: it asks for less, or later/],
  [{ ":status": 403 }, /403\. Check the credentials/],
  [{}, /does not speak grpc/],
])("%j is explained, and not retried", async ([refusal, message]) => {
  const otlp = await grpcCollector({ refuse: () => refusal });
  const exporter = pipelineTo(otlp.url, GRPC_TRACES);
  await exporter.request();
  expect([exporter.counts(), exporter.warnings, otlp.calls.length]).toEqual([
    KEPT,
    [expect.stringMatching(message)],
    1,
  ]);
});

test.for([
  [{ "grpc-status": 14 }, 70],
  [exhaustedFor({ nanos: 600_000_000 }), 590],
])("%j is retried after its pause", async ([refusal, leastMs]) => {
  const times = [];
  const otlp = await grpcCollector({ refuse: () => times.push(Date.now()) === 1 && refusal });
  const exporter = pipelineTo(otlp.url, GRPC_TRACES);
  await exporter.request();
  expect(exporter.counts()).toBe(SENT);
  expect(times[1] - times[0]).toBeGreaterThan(leastMs);
});

test("a message that is too large is divided", async () => {
  const otlp = await grpcCollector({
    refuse: (sent) => decodeSpans(sent).length > 200 && { "grpc-status": 8 },
  });
  const exporter = pipelineTo(otlp.url, GRPC_TRACES);
  for (let count = 0; count < 500; count++) exporter.record();
  await exporter.flush();
  expect(otlp.spans).toHaveLength(500);
});

test("a call that hangs is cut off", async () => {
  const otlp = await grpcCollector({ refuse: () => new Promise(() => {}) });
  const exporter = pipelineTo(otlp.url, GRPC_TRACES);
  await exporter.request(5, 500);
  expect([exporter.counts(), exporter.warnings]).toEqual([KEPT, [expect.stringContaining("in time")]]);
});

test("the other protocol's port is pointed out", async () => {
  for (const exporter of [
    pipelineTo((await collector()).url, GRPC_TRACES),
    pipelineTo((await grpcCollector()).url, TRACES_ONLY),
  ]) {
    await exporter.request(5, 1500);
    expect([exporter.counts(), exporter.warnings]).toEqual([KEPT, [expect.stringContaining("gRPC on 4317")]]);
  }
});
