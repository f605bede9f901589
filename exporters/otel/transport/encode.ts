import {
  JsonMetricsSerializer,
  JsonTraceSerializer,
  ProtobufMetricsSerializer,
  ProtobufTraceSerializer,
} from "@opentelemetry/otlp-transformer";
import type { Target } from "../target.ts";
import { type Batch, restoreMetrics, restoreSpans } from "./batch.ts";

const JSON_FORMAT = { traces: JsonTraceSerializer, metrics: JsonMetricsSerializer };
const PROTOBUF_FORMAT = { traces: ProtobufTraceSerializer, metrics: ProtobufMetricsSerializer };

const formatOf = ({ protocol }: Target) => (protocol === "http/json" ? JSON_FORMAT : PROTOBUF_FORMAT);

/** One OTLP request that holds all of `batches`. */
export function encodeRequest(target: Target, batches: Batch[]): Uint8Array {
  const format = formatOf(target);
  if (target.signal === "traces")
    return format.traces.serializeRequest(batches.flatMap(restoreSpans)) as Uint8Array;

  // The serializer takes one process's metrics at a time. Protobuf messages merge when they are joined.
  const reports = batches.map(
    (batch) => format.metrics.serializeRequest(restoreMetrics(batch)) as Uint8Array,
  );
  if (format === PROTOBUF_FORMAT) return Buffer.concat(reports);
  const resourceMetrics = reports.flatMap(
    (report) => JSON.parse(Buffer.from(report).toString()).resourceMetrics,
  );
  return Buffer.from(JSON.stringify({ resourceMetrics }));
}

/** The spans or points that a collector says it left out of a request that it took. */
export function countRejected(target: Target, body: Uint8Array): number {
  const format = formatOf(target);
  const rejected =
    target.signal === "traces"
      ? format.traces.deserializeResponse(body).partialSuccess?.rejectedSpans
      : format.metrics.deserializeResponse(body).partialSuccess?.rejectedDataPoints;
  return Number(rejected) || 0;
}
