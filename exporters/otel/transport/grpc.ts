// OTLP needs one unary call, which is one HTTP/2 request. A gRPC library would cost more to load than Pi's request.
import type { IncomingHttpHeaders } from "node:http2";
import type { Connection } from "./connect.ts";
import { type Answer, parseRetryAfter, readBody, type Upload } from "./http.ts";

const METHODS = {
  traces: "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
  metrics: "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
};

/** By code, each with the HTTP status that OTLP treats alike. */
const STATUSES = Object.entries({
  OK: 200,
  CANCELLED: 503,
  UNKNOWN: 500,
  INVALID_ARGUMENT: 400,
  DEADLINE_EXCEEDED: 504,
  NOT_FOUND: 404,
  ALREADY_EXISTS: 400,
  PERMISSION_DENIED: 403,
  RESOURCE_EXHAUSTED: 413,
  FAILED_PRECONDITION: 400,
  ABORTED: 503,
  OUT_OF_RANGE: 503,
  UNIMPLEMENTED: 501,
  INTERNAL: 500,
  UNAVAILABLE: 503,
  DATA_LOSS: 503,
  UNAUTHENTICATED: 401,
});

/** Before each message: whether it is compressed, and its length. */
const PREFIX_BYTES = 5;

const RETRY_INFO = "google.rpc.RetryInfo";

/** The delay of the `RetryInfo` in an encoded `google.rpc.Status`. */
function retryDelayMs(status: Buffer): number | undefined {
  const typeAt = status.indexOf(RETRY_INFO);
  if (typeAt < 0) return undefined;
  // After the type come a tag and a length for the value, and then for the `Duration` in it.
  const start = typeAt + RETRY_INFO.length + 4;
  const duration = [...status.subarray(start, start + (status[start - 1] ?? 0))];
  let delayMs = 0;
  while (duration.length > 0) {
    const msPerUnit = duration.shift() === 0x08 ? 1000 : 1e-6;
    const varint = duration.splice(0, duration.findIndex((byte) => byte < 0x80) + 1);
    delayMs += msPerUnit * varint.reduceRight((value, byte) => value * 0x80 + (byte & 0x7f), 0);
  }
  return delayMs;
}

function toAnswer(headers: IncomingHttpHeaders, body: Buffer): Answer {
  const [statusName, status] = STATUSES[Number(headers["grpc-status"])] ?? [];
  if (status) {
    const retryAfterMs = retryDelayMs(Buffer.from(String(headers["grpc-status-details-bin"]), "base64"));
    // With a delay, RESOURCE_EXHAUSTED speaks of the rate and not of the size.
    const throttled = status === 413 && retryAfterMs !== undefined;
    return { status: throttled ? 429 : status, statusName, retryAfterMs, body: body.subarray(PREFIX_BYTES) };
  }
  // A gateway answers in plain HTTP. Its 200 says nothing until the gRPC status has come.
  const httpStatus = Number(headers[":status"]);
  if (httpStatus >= 300)
    return { status: httpStatus, retryAfterMs: parseRetryAfter(headers["retry-after"]), body };
  throw Object.assign(new Error(), { code: httpStatus ? "ERR_HTTP2_NO_GRPC_STATUS" : "ECONNRESET" });
}

export async function sendGrpc({ socket }: Connection, { target, headers, body }: Upload): Promise<Answer> {
  const http2 = await import("node:http2");
  const session = http2.connect(target.url, { createConnection: () => socket });
  let failure: Error | undefined;
  session.on("error", (error) => {
    failure = error;
  });

  const call = session.request({
    ...headers,
    ...(target.gzip && { "grpc-encoding": "gzip" }),
    ":method": "POST",
    ":path": METHODS[target.signal],
    "content-type": "application/grpc",
    te: "trailers",
  });
  const heard: IncomingHttpHeaders = {};
  for (const event of ["response", "trailers"]) call.on(event, (more) => Object.assign(heard, more));

  const prefix = Buffer.of(Number(target.gzip), 0, 0, 0, 0);
  prefix.writeUInt32BE(body.length, 1);
  const reply = await readBody(call.end(Buffer.concat([prefix, body])));
  session.destroy();
  if (failure && !heard[":status"]) throw failure;
  return toAnswer(heard, reply);
}
