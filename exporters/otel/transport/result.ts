// What an answer or an error means for the data, and for the user.
import { displayUrl, type Target } from "../target.ts";
import { PROXY_VARIABLES, ProxyError, SettingError } from "./connect.ts";
import type { Answer } from "./http.ts";

export interface Result {
  kind:
    | "accepted"
    /** The backend takes no metrics, which is no failure. */
    | "no metrics"
    /** Worth another try in a moment. */
    | "busy"
    | "throttled"
    /** These four may be the fault of the data that was sent. */
    | "too large"
    | "bad data"
    | "server error"
    | "unanswered"
    /** These three hold for all data alike. */
    | "credentials"
    | "setting"
    | "unreachable";
  /** Built from status and error codes alone: a collector's own words may echo a header. */
  explanation: string;
  /** Items that the collector left out of a request that it took. */
  rejected?: number;
  retryAfterMs?: number;
}

const LONGEST_RETRY_AFTER_MS = 300_000;

const PORTS = "Collectors take HTTP on port 4318 and gRPC on 4317.";

export function explainTimeout(target: Target, uploaded: boolean): Result {
  return {
    kind: uploaded ? "unanswered" : "unreachable",
    explanation: `${displayUrl(target)} did not answer in time.`,
  };
}

export function explainError(target: Target, error: unknown, uploaded: boolean): Result {
  const where = displayUrl(target);
  if (error instanceof SettingError) return { kind: "setting", explanation: error.message };
  if (error instanceof ProxyError) {
    const explanation = `The proxy did not connect to ${where} (${error.message}). Check ${PROXY_VARIABLES}.`;
    return { kind: "unreachable", explanation };
  }
  const code = String((error as NodeJS.ErrnoException | undefined)?.code ?? "unknown error");
  if (/^HPE_|^ERR_HTTP2_(ERROR|NO_GRPC)|NO_APPLICATION_PROTOCOL/.test(code)) {
    const explanation = `${where} does not speak ${target.protocol}. Check ${target.names.protocol}. ${PORTS}`;
    return { kind: "setting", explanation };
  }
  if (/CERT|SSL|TLS|SIGNATURE|EPROTO/.test(code)) {
    const explanation = `TLS to ${where} failed (${code}). Check the scheme and OTEL_EXPORTER_OTLP_CERTIFICATE.`;
    return { kind: "setting", explanation };
  }
  if (uploaded)
    return { kind: "busy", explanation: `${where} hung up without an answer (${code}). ${PORTS}` };
  return {
    kind: "unreachable",
    explanation: `${where} cannot be reached (${code}). Is the collector running?`,
  };
}

export function explainAnswer(target: Target, answer: Answer, rejected: number): Result {
  const { status, statusName = status, retryAfterMs = 0 } = answer;
  const { endpoint, headers, protocol } = target.names;
  const said = (kind: Result["kind"], rest: string) => ({
    kind,
    explanation: `${displayUrl(target)} answered ${statusName}${rest}`,
  });

  if (status < 300) {
    if (answer.contentType?.startsWith("text/html") && answer.body.length > 0)
      return said("setting", ` with a web page. Is ${endpoint} a UI's port instead of the OTLP one?`);
    return { ...said("accepted", rejected ? ", but rejected part." : ": accepted."), rejected };
  }
  if (status < 400) return said("setting", `, a redirect, which is not followed. Check ${endpoint}.`);
  if (status === 401 || status === 403) return said("credentials", `. Check the credentials in ${headers}.`);
  if (status === 413) return said("too large", ": the upload is too large for it.");
  if (status === 415) return said("setting", `: it does not take ${target.protocol}. Check ${protocol}.`);
  if ([404, 405, 501].includes(status)) {
    return target.signal === "metrics" && !target.ownEndpoint
      ? said("no metrics", ": this backend takes no metrics. For Jaeger that is normal.")
      : said("setting", `. Check ${endpoint}.`);
  }
  if (status === 429 || (status >= 500 && retryAfterMs > 0)) {
    const result = said("throttled", ": it asks for less, or later.");
    return { ...result, retryAfterMs: Math.min(retryAfterMs, LONGEST_RETRY_AFTER_MS) };
  }
  if ([408, 502, 503, 504].includes(status)) return said("busy", ": it is busy or failing.");
  if (status >= 500) return said("server error", ": it is failing.");
  // Any other, such as 402 for a quota that is used up, is no verdict on the data.
  const kind = status === 400 || status === 422 ? "bad data" : "server error";
  return said(kind, `: it does not take this data. Check ${endpoint} and the collector's log.`);
}
