import { fileURLToPath } from "node:url";
import protobuf from "protobufjs";

const root = protobuf.loadSync(fileURLToPath(new URL("otlp.proto", import.meta.url)));

function asInJson(key: string, value: string): unknown {
  if (/^(trace|span|parentSpan)Id$/.test(key)) return Buffer.from(value, "base64").toString("hex");
  if (key === "bucketCounts") return [...value].map(Number);
  return ["intValue", "asInt", "count"].includes(key) ? Number(value) : value;
}

/** An OTLP request in protobuf, in the shape that it has as JSON. */
export function decodeProtobuf(signal: "Traces" | "Metrics", bytes: Uint8Array) {
  const type = root.lookupType(signal);
  const message = type.toObject(type.decode(bytes), { longs: String, bytes: String, arrays: true });
  return JSON.parse(JSON.stringify(message), asInJson);
}
