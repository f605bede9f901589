import { validateHeaderName, validateHeaderValue } from "node:http";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readConfig } from "../../exporters/otel/config.ts";

const read = (env) => readConfig((name) => env[name.replace(/^OTEL_(EXPORTER_OTLP_)?/, "")]);
const ENDPOINT = "http://collector:4318";

test.for([
  [{}, []],
  [{ ENDPOINT }, [`${ENDPOINT}/v1/traces`, `${ENDPOINT}/v1/metrics`]],
  [{ ENDPOINT: "HTTPS://host/otlp/?key=1", METRICS_EXPORTER: "None" }, ["https://host/otlp/v1/traces?key=1"]],
  [{ ENDPOINT, TRACES_ENDPOINT: "http://other/in" }, ["http://other/in", `${ENDPOINT}/v1/metrics`]],
  [{ METRICS_ENDPOINT: "http://other/m" }, ["http://other/m"]],
  [{ ENDPOINT, TRACES_EXPORTER: "none", METRICS_EXPORTER: "OTLP," }, [`${ENDPOINT}/v1/metrics`]],
  [{ ENDPOINT: "nonsense", SDK_DISABLED: "TRUE" }, []],
  [{ PROTOCOL: "thrift", TRACES_SAMPLER: "xray" }, []],
  [{ TRACES_ENDPOINT: ' "http://other/in"\r' }, ["http://other/in"]],
  [{ TRACES_ENDPOINT: "http://jaeger:4317", PROTOCOL: "GRPC" }, ["http://jaeger:4317/"]],
  [
    { ENDPOINT: "jaeger:4317", PROTOCOL: "grpc", TRACES_INSECURE: "True" },
    ["http://jaeger:4317/", "https://jaeger:4317/"],
  ],
])("%j sends to %j", ([env, urls]) => {
  const { targets, problems } = read(env);
  expect({ urls: targets.map(({ url }) => url), problems }).toEqual({ urls, problems: [] });
});

test.for([
  [
    { ENDPOINT, PROTOCOL: "thrift" },
    /^OTEL_EXPORTER_OTLP_PROTOCOL must be http\/protobuf, http\/json or grpc/,
  ],
  [{ ENDPOINT: "http://jaeger:4317/v1/traces", PROTOCOL: "grpc" }, /has a path, which gRPC does not take/],
  [{ ENDPOINT: "jaeger:4318" }, /^OTEL_EXPORTER_OTLP_ENDPOINT .* such as http:\/\/jaeger:4318\. /],
  [{ ENDPOINT: "user:secret@jaeger" }, /such as http:\/\/localhost:4318\. /],
  [{ ENDPOINT: "http://" }, /must be a URL/],
  [
    { ENDPOINT: "http://jaeger:4317" },
    /gRPC port, 4317\. Set OTEL_EXPORTER_OTLP_PROTOCOL to grpc, or use the HTTP port/,
  ],
  [
    { ENDPOINT: `${ENDPOINT}/v1/traces/` },
    /^OTEL_EXPORTER_OTLP_ENDPOINT .* Remove \/v1\/traces from its end/,
  ],
  [{ TRACES_ENDPOINT: `${ENDPOINT}/v1/traces/v1/traces` }, /^OTEL_EXPORTER_OTLP_TRACES_ENDPOINT .* doubled/],
  [
    { ENDPOINT, TRACES_EXPORTER: "zipkin", METRICS_EXPORTER: "none" },
    /^OTEL_TRACES_EXPORTER must be otlp or none/,
  ],
])("%j gets one message, and sends nothing", ([env, message]) => {
  expect(read(env)).toMatchObject({ targets: [], problems: [expect.stringMatching(message)] });
});

test("a signal's own protocol and timeout outrank the general ones", () => {
  const { targets } = read({
    ENDPOINT,
    METRICS_PROTOCOL: "http/json",
    TIMEOUT: "700",
    METRICS_TIMEOUT: "900",
  });
  expect(targets).toMatchObject([
    { protocol: "http/protobuf", timeoutMs: 700 },
    { protocol: "http/json", timeoutMs: 900 },
  ]);
});

test.for([
  [{ TRACES_ENDPOINT: "http://other/in", TRACES_HEADERS: "own=2" }, { own: "2" }],
  [{ TRACES_ENDPOINT: "http://other/in" }, { general: "1" }],
  [{ TRACES_HEADERS: "own=2" }, { general: "1", own: "2" }],
  [{ HEADERS: "Authorization: Bearer a=b" }, { authorization: "Bearer a=b" }],
  [{ HEADERS: '"a=Basic YQ==, b = 50%25,c=50%;x,"' }, { a: "Basic YQ==", b: "50%", c: "50%;x" }],
  [{ HEADERS: `a="Bearer x", b='y', c=%22z%22` }, { a: "Bearer x", b: "y", c: '"z"' }],
  [{ ENDPOINT: "http://me:p%40w@collector" }, { general: "1", authorization: `Basic ${btoa("me:p@w")}` }],
])("beside a general header, %j gives traces %j", ([env, headers]) => {
  expect(read({ ENDPOINT, HEADERS: "general=1", ...env }).targets[0].headers).toEqual(headers);
});

test.for([
  [
    { PROTOCOL: "HTTP/JSON", COMPRESSION: "GZIP" },
    { protocol: "http/json", gzip: true },
  ],
  [
    { PROTOCOL: "protobuf", TIMEOUT: "2.5 s" },
    { protocol: "http/protobuf", timeoutMs: 2500 },
  ],
  [{ TIMEOUT: "0" }, { timeoutMs: 2 ** 31 - 1 }],
  [{ BSP_EXPORT_TIMEOUT: "300" }, { timeoutMs: 300 }],
  [{ TRACES_SAMPLER: "ALWAYS_OFF" }, { sampling: { followsParent: false, share: 0 } }],
  [
    { TRACES_SAMPLER: "parentbased_traceidratio", TRACES_SAMPLER_ARG: "25%" },
    { sampling: { followsParent: true, share: 0.25 } },
  ],
  [{ METRICS_TEMPORALITY_PREFERENCE: "LowMemory" }, { deltaMetrics: true }],
  [{ BSP_MAX_EXPORT_BATCH_SIZE: "100", BSP_MAX_QUEUE_SIZE: "50" }, { spansPerBatch: 50 }],
  [
    { RESOURCE_ATTRIBUTES: "query=a=b,service.name=x", SERVICE_NAME: "y" },
    { resource: { query: "a=b", "service.name": "y" } },
  ],
])("%j is read as %j", ([env, expected]) => {
  const config = read({ ENDPOINT, ...env });
  expect({ ...config, ...config.targets[0] }).toMatchObject({ ...expected, problems: [] });
});

test.for([
  "RESOURCE_ATTRIBUTES",
  "COMPRESSION",
  "TIMEOUT",
  "TRACES_SAMPLER",
  "TRACES_SAMPLER_ARG",
  "SDK_DISABLED",
  "METRIC_EXPORT_INTERVAL",
  "METRICS_TEMPORALITY_PREFERENCE",
  "METRICS_DEFAULT_HISTOGRAM_AGGREGATION",
  "BSP_MAX_EXPORT_BATCH_SIZE",
  "BSP_SCHEDULE_DELAY",
  "ATTRIBUTE_COUNT_LIMIT",
])("a value of %s that cannot be read is named but not shown, and export goes on", (name) => {
  const { targets, problems } = read({ ENDPOINT, TRACES_SAMPLER: "traceidratio", [name]: "secret" });
  expect(targets).toHaveLength(2);
  expect(problems).toEqual([
    expect.stringMatching(new RegExp(`${name} is not used, as it must be (?!.*secret)`)),
  ]);
});

test.for([
  [{ TRACES_SAMPLER_ARG: "0.1" }, /^OTEL_TRACES_SAMPLER_ARG is not used until OTEL_TRACES_SAMPLER is/],
  [{ METRICS_EXPORTER: "console, otlp" }, /OTEL_METRICS_EXPORTER, only otlp is used/],
  [{ CERTIFICATE: "ca.pem" }, /^OTEL_EXPORTER_OTLP_CERTIFICATE is not used.*https/],
  [{ ENDPOINT: "https://host", CLIENT_CERTIFICATE: "me.pem" }, /_CLIENT_CERTIFICATE is not used.*its key/],
])("%j would have no effect, which is said, and export goes on", ([env, message]) => {
  const { targets, problems } = read({ ENDPOINT, ...env });
  expect([targets.length, problems]).toEqual([2, [expect.stringMatching(message)]]);
});

test("no value makes reading throw, and headers are either fit to send or withheld", () => {
  const names = ["ENDPOINT", "TRACES_ENDPOINT", "PROTOCOL", "HEADERS", "TIMEOUT", "RESOURCE_ATTRIBUTES"];
  const pieces = fc.constantFrom(
    "http://",
    "grpc",
    "a",
    "=",
    ":",
    ",",
    "%",
    "%0A",
    "@",
    "/",
    '"',
    " ",
    "é",
    "9",
  );
  fc.assert(
    fc.property(
      fc.dictionary(fc.constantFrom(...names), fc.string({ unit: pieces, maxLength: 6 })),
      (env) => {
        for (const { headers = {}, url } of read({ ENDPOINT, ...env }).targets) {
          expect(new URL(url).password).toBe("");
          for (const [name, value] of Object.entries(headers)) {
            validateHeaderName(name);
            validateHeaderValue(name, value);
          }
        }
      },
    ),
    { numRuns: 2000 },
  );
});
