import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import type { Readable } from "node:stream";
import type { Target } from "../target.ts";
import { type Connection, ProxyError } from "./connect.ts";

/** What a collector said, in HTTP's terms. */
export interface Answer {
  status: number;
  /** What a message calls the status, if not by its number. */
  statusName?: string;
  contentType?: string;
  retryAfterMs?: number;
  body: Uint8Array;
}

export interface Upload {
  target: Target;
  headers: Record<string, string>;
  body: Uint8Array;
}

const LONGEST_BODY = 64_000;

/** What there is of a body when it ends, breaks off or grows too long. */
export function readBody(stream: Readable): Promise<Buffer> {
  let body = Buffer.alloc(0);
  return new Promise((resolve) => {
    const finish = () => resolve(body);
    stream.on("error", finish).on("close", finish).on("end", finish);
    stream.on("data", (chunk: Buffer) => {
      body = Buffer.concat([body, chunk]);
      if (body.length > LONGEST_BODY) finish();
    });
  });
}

/** `Retry-After` is seconds or a date. */
export function parseRetryAfter(text = ""): number | undefined {
  return (/^\d+(\.\d+)?$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now()) || undefined;
}

export async function sendHttp(
  { socket, proxyHeaders }: Connection,
  { target, headers, body }: Upload,
): Promise<Answer> {
  const { host, pathname, search } = new URL(target.url);
  const posting = request({
    method: "POST",
    path: proxyHeaders ? target.url : pathname + search,
    createConnection: () => socket,
    headers: {
      host,
      ...headers,
      ...proxyHeaders,
      ...(target.gzip && { "content-encoding": "gzip" }),
      "content-type": target.protocol === "http/json" ? "application/json" : "application/x-protobuf",
      "content-length": body.length,
    },
  });
  // An answer may come, and the connection close, while the upload is still being written.
  posting.on("error", () => {}).end(body);
  const [response] = (await once(posting, "response")) as [IncomingMessage];
  if (response.statusCode === 407) throw new ProxyError("407");
  return {
    status: Number(response.statusCode),
    contentType: response.headers["content-type"],
    retryAfterMs: parseRetryAfter(response.headers["retry-after"]),
    body: await readBody(response),
  };
}
