// Our bytes against those of the official exporters.
import { OTLPMetricExporter as JsonMetrics } from "@opentelemetry/exporter-metrics-otlp-http";
import { OTLPMetricExporter as ProtobufMetrics } from "@opentelemetry/exporter-metrics-otlp-proto";
import { OTLPTraceExporter as JsonTraces } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtobufTraces } from "@opentelemetry/exporter-trace-otlp-proto";
import { expect, test } from "vitest";
import { readConfig } from "../../exporters/otel/config.ts";
import { restoreMetrics, restoreSpans } from "../../exporters/otel/transport/batch.ts";
import { post } from "../../exporters/otel/transport/post.ts";
import v1 from "../fixtures/outbox-v1.json";
import { collector } from "../support/e2e.ts";

test.for([
  ["traces", "http/json", JsonTraces, restoreSpans],
  ["traces", "http/protobuf", ProtobufTraces, restoreSpans],
  ["metrics", "http/json", JsonMetrics, restoreMetrics],
  ["metrics", "http/protobuf", ProtobufMetrics, restoreMetrics],
])(
  "%s as %s are the official exporter's bytes, with a length",
  async ([signal, protocol, Exporter, restore]) => {
    const otlp = await collector();
    const env = { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url, OTEL_EXPORTER_OTLP_PROTOCOL: protocol };
    const target = readConfig((name) => env[name]).targets.find((target) => target.signal === signal);

    await post(target, () => [v1[signal]], { cutoff: new AbortController().signal, connectMs: 10_000 });
    await new Promise((resolve) => new Exporter({ url: target.url }).export(restore(v1[signal]), resolve));

    const [ours, theirs] = otlp.posts;
    expect([ours.path, ours.headers["content-type"], ours.body]).toEqual([
      theirs.path,
      theirs.headers["content-type"],
      theirs.body,
    ]);
    expect(ours.headers["content-length"]).toBe(String(ours.body.length));
  },
);
