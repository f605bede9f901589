import { name, version } from "../../../package.json";
import { attempt, debug } from "../../../src/support/attempt.ts";
import type { Target } from "../target.ts";
import type { Batch } from "./batch.ts";
import { connect, ProxyError, SettingError } from "./connect.ts";
import { countRejected, encodeRequest } from "./encode.ts";
import { sendGrpc } from "./grpc.ts";
import { sendHttp } from "./http.ts";
import { explainAnswer, explainError, explainTimeout, type Result } from "./result.ts";

export interface PostOptions {
  /** Ends the attempt before the target's own timeout does. */
  cutoff: AbortSignal;
  connectMs: number;
}

function headersFor({ headers, headersFault }: Target): Record<string, string> {
  if (headers) return { "user-agent": `${name}/${version}`, ...headers };
  // Sent without them, the data might reach another account.
  throw new SettingError(headersFault);
}

/**
 * Uploads batches in a single attempt, and never rejects. They are asked for only once the collector
 * is on the line, so that one that is down costs no reading. With none, there is no result.
 */
export async function post(
  target: Target,
  takeBatches: () => Batch[],
  { cutoff, connectMs }: PostOptions,
): Promise<Result | undefined> {
  const over = new AbortController();
  const end = () => over.abort("over");
  const timer = setTimeout(end, target.timeoutMs).unref();
  cutoff.addEventListener("abort", end);
  let uploaded = false;
  try {
    const headers = headersFor(target);
    const connection = await connect(target, over.signal, connectMs);
    const batches = takeBatches();
    if (batches.length === 0) return undefined;
    const request = encodeRequest(target, batches);
    const body = target.gzip ? (await import("node:zlib")).gzipSync(request) : request;
    uploaded = true;
    const answer = await (target.protocol === "grpc" ? sendGrpc : sendHttp)(connection, {
      target,
      headers,
      body,
    });
    const rejected =
      answer.status < 300 && answer.body.length > 0 && attempt(() => countRejected(target, answer.body));
    return explainAnswer(target, answer, rejected || 0);
  } catch (error) {
    debug("%o", error);
    const timedOut = over.signal.aborted && !(error instanceof ProxyError);
    return timedOut ? explainTimeout(target, uploaded) : explainError(target, error, uploaded);
  } finally {
    clearTimeout(timer);
    cutoff.removeEventListener("abort", end);
    end();
  }
}
