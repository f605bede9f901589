import { once } from "node:events";
import { createSecureServer, createServer } from "node:http2";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { onTestFinished } from "vitest";
import { decodePoints, decodeSpans } from "../support/collector.ts";
import { decodeProtobuf } from "../support/protobuf.ts";

/** An OTLP/gRPC receiver. `refuse` gives the headers of a failure, or nothing to accept the call. */
export async function grpcCollector({ tls, refuse } = {}) {
  const server = tls ? createSecureServer(tls) : createServer();
  const got = { calls: [], spans: [], points: [] };
  const sessions = [];
  server.on("session", (session) => sessions.push(session.on("error", () => {})));
  server.on("stream", async (stream, headers) => {
    const frame = await buffer(stream.on("error", () => {}).iterator({ destroyOnReturn: false }));
    const message = frame.subarray(5, 5 + frame.readUInt32BE(1));
    const signal = headers[":path"].includes("metrics") ? "Metrics" : "Traces";
    const decoded = decodeProtobuf(signal, frame[0] ? gunzipSync(message) : message);
    got.calls.push(headers);
    const refusal = await refuse?.(decoded);
    const head = { ":status": 200, "content-type": "application/grpc" };
    if (refusal) return stream.respond({ ...head, ...refusal }, { endStream: true });
    got.spans.push(...decodeSpans(decoded));
    got.points.push(...decodePoints(decoded));
    stream.respond(head, { waitForTrailers: true });
    stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": 0 })).end(Buffer.alloc(5));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const session of sessions) session.destroy();
    server.close();
  });
  const { port } = server.address();
  return { ...got, port, url: `${tls ? "https" : "http"}://127.0.0.1:${port}` };
}
