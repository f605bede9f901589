// Where one signal goes, from the `OTEL_EXPORTER_OTLP_*` variables.
import type { FileSettings } from "./user-settings.ts";
import { LONGEST_TIMER_MS, parsePairs, percentDecode, type Setting, type Variables } from "./variables.ts";

export const SIGNALS = ["traces", "metrics"] as const;
export type Signal = (typeof SIGNALS)[number];

export const TITLES = { traces: "Traces", metrics: "Metrics" };
export type Protocol = "http/protobuf" | "http/json" | "grpc";

/** Where and how one signal is sent. */
export interface Target {
  signal: Signal;
  /** Without its credentials, which are among the headers. */
  url: string;
  /** Whether the URL is for this signal alone. */
  ownEndpoint: boolean;
  protocol: Protocol;
  /** With names in lower case. Nothing if they cannot be read, and then data waits. */
  headers: Record<string, string> | undefined;
  /** What is wrong with the headers, if there are none. */
  headersFault: string;
  /** The headers by which 0.1.0 told accounts apart, as it wrote them. */
  tenant: string;
  /** What a message calls the settings. */
  names: { endpoint: string; headers: string; protocol: string };
  certificates: { ca?: Setting; cert?: Setting; key?: Setting };
  gzip: boolean;
  timeoutMs: number;
}

/** A setting under which nothing can be sent. */
export class Unworkable extends Error {}

const PREFIX = "OTEL_EXPORTER_OTLP_";

const OWN_ENDPOINTS = ["TRACES", "METRICS", "LOGS"].map((signal) => `${PREFIX}${signal}_ENDPOINT`);

const PROTOCOLS: [RegExp, Protocol][] = [
  [/^(http|(http\W)?proto(buf)?)$/i, "http/protobuf"],
  [/^(http\W)?json$/i, "http/json"],
  [/^grpc$/i, "grpc"],
];

/** A URL without the part that may hold a secret. */
export function displayUrl({ url, protocol }: Target): string {
  const { origin, pathname } = new URL(url);
  return protocol === "grpc" ? origin : origin + pathname;
}

function parseProtocol({ name, value }: Setting): Protocol {
  const protocol = PROTOCOLS.find(([spelling]) => spelling.test(value))?.[1];
  if (!protocol) throw new Unworkable(`${name} must be http/protobuf, http/json or grpc.`);
  return protocol;
}

function parseUrl({ name, value }: Setting, examplePath = ""): URL {
  if (/^https?:\/\//i.test(value) && URL.canParse(value)) return new URL(value);
  const host = /^[\w.-]+(:\d+)?$/.test(value) ? value : "localhost:4318";
  throw new Unworkable(
    `${name} must be a URL that starts with http:// or https://, such as http://${host}${examplePath}.`,
  );
}

function httpUrl(endpoint: Setting, signal: Signal, own: boolean): URL {
  const path = `/v1/${signal}`;
  const url = parseUrl(endpoint, own ? path : "");
  if (!own) url.pathname = url.pathname.replace(/\/*$/, path);
  const extra = /(\/v1\/(?:traces|metrics|logs))\/v1\/\w+\/?$/.exec(url.pathname)?.[1];
  if (extra) throw new Unworkable(`${endpoint.name} leads to a doubled path. Remove ${extra} from its end.`);
  return url;
}

/** gRPC also takes a bare `host:port`. */
function grpcUrl({ name, value }: Setting, insecure: boolean): URL {
  const url = parseUrl({
    name,
    value: value.includes("://") ? value : `http${insecure ? "" : "s"}://${value}`,
  });
  if (/[^/]/.test(url.pathname + url.search))
    throw new Unworkable(`${name} has a path, which gRPC does not take. End it after the port.`);
  return url;
}

function parseHeaders(settings: Setting[], { username, password }: URL): Target["headers"] {
  const headers = new Map<string, string>();
  const login = Buffer.from(percentDecode(`${username}:${password}`));
  if (username || password) headers.set("authorization", `Basic ${login.toString("base64")}`);
  for (const setting of settings) {
    const pairs = parsePairs(setting.value);
    if (
      !pairs?.every(
        ([name, value]) => /^[\w!#$%&'*+.^`|~-]+$/.test(name) && /^[\t -~\x80-\xff]*$/.test(value),
      )
    )
      return undefined;
    for (const [name, value] of pairs) headers.set(name.toLowerCase(), value);
  }
  return Object.fromEntries(headers);
}

function tenantOf(settings: Setting[]): string {
  return settings
    .flatMap(({ value }) => value.split(","))
    .filter((header) => /^[^=]*(org|tenant|project|dataset|workspace)[^=]*=/i.test(header))
    .map((header) => header.trim())
    .sort()
    .join();
}

const present = (settings: (Setting | undefined)[]) => settings.filter((setting) => setting !== undefined);
const serverOf = ({ value }: Setting) => /^(\w+:\/\/)?[^/?]*/.exec(value.toLowerCase())?.[0];

/** Gives the target, or why the signal is off. Variables outrank the file. */
export function readTarget(read: Variables, userFile: FileSettings, signal: Signal): Target | string {
  const own = (option: string) => `${PREFIX}${signal.toUpperCase()}_${option}`;
  const ownOrGeneral = (option: string) => [own(option), PREFIX + option];
  const find = (option: string) => read.find(...ownOrGeneral(option));

  const exporterName = `OTEL_${signal.toUpperCase()}_EXPORTER`;
  const exporters = (read.find(exporterName)?.value ?? "otlp").toLowerCase().split(/\s*,\s*/);
  const endpoint = find("ENDPOINT") ?? userFile.endpoint;
  if (!endpoint) return `${PREFIX}ENDPOINT is not set.`;
  if (read.flag("OTEL_SDK_DISABLED")) return "OTEL_SDK_DISABLED is true.";
  if (exporters.includes("none")) return `${exporterName} is none.`;
  if (!exporters.includes("otlp")) throw new Unworkable(`${exporterName} must be otlp or none.`);
  if (exporters.some((name) => name && name !== "otlp"))
    read.complain(`Of the exporters in ${exporterName}, only otlp is used.`);

  const ownEndpoint = endpoint.name === own("ENDPOINT");
  // What the file says of one collector is not for another.
  const file = !userFile.endpoint || serverOf(userFile.endpoint) === serverOf(endpoint) ? userFile : {};
  const chosen = find("PROTOCOL") ?? file.protocol;
  const protocol = chosen ? parseProtocol(chosen) : "http/protobuf";
  const url =
    protocol === "grpc"
      ? grpcUrl(endpoint, read.flag(...ownOrGeneral("INSECURE")))
      : httpUrl(endpoint, signal, ownEndpoint);
  if (url.port === "4317" && !chosen) {
    throw new Unworkable(
      `${endpoint.name} names the gRPC port, 4317. Set ${endpoint === file.endpoint ? "export.protocol" : `${PREFIX}PROTOCOL`} to grpc, or use the HTTP port, 4318.`,
    );
  }

  const [general, ownHeaders] = [read.find(`${PREFIX}HEADERS`), read.find(own("HEADERS"))];
  // Beside an endpoint for another signal, the general headers are that one's and not for the file's.
  const spokenFor = endpoint === file.endpoint && read.find(...OWN_ENDPOINTS);
  const standsAlone = ownEndpoint && ownHeaders;
  const given = present(
    standsAlone ? [ownHeaders] : [file.headers, spokenFor ? undefined : general, ownHeaders],
  );
  const headersName = given.map(({ name }) => name).join(" and ") || `${PREFIX}HEADERS`;
  const lostWithFile = file.unreadable && !standsAlone;
  const headers = lostWithFile ? undefined : parseHeaders(given, url);
  url.username = url.password = "";

  const roundMs = read.milliseconds(
    signal === "traces" ? "OTEL_BSP_EXPORT_TIMEOUT" : "OTEL_METRIC_EXPORT_TIMEOUT",
  );
  const postMs = read.milliseconds(...ownOrGeneral("TIMEOUT")) ?? 10_000;
  return {
    signal,
    url: url.href,
    ownEndpoint,
    protocol,
    headers,
    headersFault: lostWithFile
      ? "Nothing is sent until export in settings.json can be read, as it may hold the headers."
      : `${headersName} must be name=value pairs on one line with commas between them, and %2C for a comma in a value.`,
    tenant: tenantOf(present([general, ownHeaders])),
    names: {
      endpoint: endpoint.name,
      headers: headersName,
      protocol: chosen?.name ?? `${PREFIX}PROTOCOL`,
    },
    certificates: { ca: find("CERTIFICATE"), cert: find("CLIENT_CERTIFICATE"), key: find("CLIENT_KEY") },
    gzip: read.oneOf("gzip", "none")(...ownOrGeneral("COMPRESSION")) === "gzip",
    // 0 stands for no limit.
    timeoutMs: Math.min(postMs || LONGEST_TIMER_MS, roundMs || LONGEST_TIMER_MS),
  };
}
