// An OTLP/HTTP receiver that keeps what it gets. It takes JSON and protobuf.
import { createServer, type IncomingHttpHeaders, type RequestListener, type ServerResponse } from "node:http";
import { createServer as createTlsServer, type ServerOptions } from "node:https";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { decodeProtobuf } from "./protobuf.ts";
import { type Listening, listenOnLoopback } from "./servers.ts";

type Value = string | number | boolean | undefined | Value[];
type Attributes = Record<string, Value>;
type WireValue = { arrayValue?: { values: WireValue[] } };
type WireAttributes = { key: string; value: WireValue }[];

interface WireSpan {
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  traceState?: string;
  name: string;
  kind: number;
  startTimeUnixNano: string;
  endTimeUnixNano: string;
  attributes: WireAttributes;
  status: { code: number; message?: string };
  events: { name: string }[];
}

interface WirePoint {
  attributes: WireAttributes;
  timeUnixNano: string;
  asInt?: number;
  asDouble?: number;
  count?: number;
  sum?: number;
  bucketCounts?: number[];
  explicitBounds?: number[];
}

interface WireData {
  dataPoints: WirePoint[];
  aggregationTemporality: number;
}

interface WireBody {
  resourceSpans?: { resource: { attributes: WireAttributes }; scopeSpans: { spans: WireSpan[] }[] }[];
  resourceMetrics?: {
    resource: { attributes: WireAttributes };
    scopeMetrics: { metrics: { name: string; unit: string; sum?: WireData; histogram?: WireData }[] }[];
  }[];
}

export interface Post {
  path: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
  /** In the shape of OTLP's JSON, whatever the protocol. */
  decoded: WireBody;
}

/** Answers a POST in its own way and returns true, or leaves it to be accepted. */
export type Misbehaviour = (post: Post, response: ServerResponse) => unknown;

export const answering =
  (status: number, headers = {}): Misbehaviour =>
  (_post, response) =>
    response.writeHead(status, headers).end();

const unwrap = (value: WireValue): Value =>
  value.arrayValue?.values.map(unwrap) ?? (Object.values(value)[0] as Value);

const flatten = (attributes: WireAttributes): Attributes =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, unwrap(value)]));

const toMs = (nanos: string) => Number(BigInt(nanos) / 1000n) / 1000;

export function decodeSpans(body: WireBody) {
  return (body.resourceSpans ?? []).flatMap(({ resource, scopeSpans }) =>
    scopeSpans
      .flatMap(({ spans }) => spans)
      .map((span) => ({
        ...span,
        startMs: toMs(span.startTimeUnixNano),
        endMs: toMs(span.endTimeUnixNano),
        attributes: flatten(span.attributes),
        resource: flatten(resource.attributes),
      })),
  );
}

export function decodePoints(body: WireBody) {
  return (body.resourceMetrics ?? []).flatMap(({ resource, scopeMetrics }) =>
    scopeMetrics
      .flatMap(({ metrics }) => metrics)
      .flatMap(({ name, unit, sum, histogram }) =>
        ((sum ?? histogram)?.dataPoints ?? []).map((point) => ({
          ...point,
          name,
          unit,
          temporality: (sum ?? histogram)?.aggregationTemporality,
          atMs: toMs(point.timeUnixNano),
          value: Number(point.asDouble ?? point.asInt ?? point.count),
          attributes: flatten(point.attributes),
          resource: flatten(resource.attributes),
        })),
      ),
  );
}

export type ReceivedSpan = ReturnType<typeof decodeSpans>[number];
export type ReceivedPoint = ReturnType<typeof decodePoints>[number];

export interface Collector extends Listening {
  /** Every POST, accepted or not. */
  posts: Post[];
  spans: ReceivedSpan[];
  points: ReceivedPoint[];
  misbehave?: Misbehaviour;
  requestSpans(): ReceivedSpan[];
  /** A cumulative metric's latest value, summed over processes and labels. */
  total(name: string, labels?: Attributes): number;
}

export async function startCollector(
  options: { port?: number; tls?: ServerOptions; misbehave?: Misbehaviour } = {},
): Promise<Collector> {
  const receive: RequestListener = async (request, response) => {
    const raw = await buffer(request).catch(() => undefined);
    if (!raw) return;
    const { headers, url: path = "" } = request;
    const body = headers["content-encoding"] === "gzip" ? gunzipSync(raw) : raw;
    const json = headers["content-type"] === "application/json";
    const signal = path.includes("metrics") ? "Metrics" : "Traces";
    const decoded = json ? JSON.parse(body.toString()) : decodeProtobuf(signal, body);
    const post = { path, headers, body, decoded };
    collector.posts.push(post);
    if (await collector.misbehave?.(post, response)) return;
    collector.spans.push(...decodeSpans(decoded));
    collector.points.push(...decodePoints(decoded));
    response.writeHead(200, { "content-type": headers["content-type"] }).end(json ? "{}" : "");
  };
  const server = options.tls ? createTlsServer(options.tls, receive) : createServer(receive);
  const collector: Collector = {
    posts: [],
    spans: [],
    points: [],
    misbehave: options.misbehave,
    requestSpans: () => collector.spans.filter(({ name }) => name === "invoke_agent pi"),
    total(name, labels = {}) {
      const latest = new Map<string, number>();
      for (const point of collector.points.toSorted((a, b) => a.atMs - b.atMs)) {
        const matches = Object.entries(labels).every(([key, value]) => point.attributes[key] === value);
        if (point.name === name && matches)
          latest.set(JSON.stringify([point.resource, point.attributes]), point.value);
      }
      return [...latest.values()].reduce((sum, value) => sum + value, 0);
    },
    ...(await listenOnLoopback(server, options.port, options.tls ? "https" : "http")),
  };
  return collector;
}
