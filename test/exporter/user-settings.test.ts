import { expect, test } from "vitest";
import { readConfig } from "../../exporters/otel/config.ts";

const read = (file, env = {}) =>
  readConfig((name) => env[name.replace("OTEL_EXPORTER_OTLP_", "")], { settings: { export: file } });

const FILE = { endpoint: "https://mine", protocol: "http/json", headers: { "X-Key": "a,b=%41" } };
const key = { "x-key": "a,b=%41" };

test.for([
  [FILE, {}, "https://mine/v1/traces", "http/json", key],
  [
    { ...FILE, headers: "a=1, b=2" },
    { HEADERS: "b=3" },
    "https://mine/v1/traces",
    "http/json",
    { a: "1", b: "3" },
  ],
  [FILE, { ENDPOINT: "https://MINE/otlp" }, "https://mine/otlp/v1/traces", "http/json", key],
  [FILE, { ENDPOINT: "https://theirs" }, "https://theirs/v1/traces", "http/protobuf", {}],
  [FILE, { ENDPOINT: "http://mine" }, "http://mine/v1/traces", "http/protobuf", {}],
  [
    FILE,
    { METRICS_ENDPOINT: "https://theirs", HEADERS: "theirs=1" },
    "https://mine/v1/traces",
    "http/json",
    key,
  ],
  [{ headers: FILE.headers }, { ENDPOINT: "https://any" }, "https://any/v1/traces", "http/protobuf", key],
])(
  "the file %j beside the variables %j sends traces to %s as %s with %j",
  ([file, env, url, protocol, headers]) => {
    const { targets, problems } = read(file, env);
    expect([targets[0].url, targets[0].protocol, targets[0].headers, problems]).toEqual([
      url,
      protocol,
      headers,
      [],
    ]);
  },
);

test.for([
  ["https://mine", /^export in settings\.json cannot be read/],
  [{ ...FILE, header: { key: "secret" } }, /^export\.header in settings\.json cannot be read(?!.*secret)/],
  [{ ...FILE, headers: ["key=secret"] }, /^export\.headers in settings\.json cannot be read(?!.*secret)/],
  [{ endpoint: "mine:4318" }, /^export\.endpoint in settings\.json must be a URL/],
  [{ endpoint: "http://mine:4317" }, /Set export\.protocol to grpc/],
])("%j gets one message, and sends nothing", ([file, message]) => {
  expect(read(file)).toMatchObject({ targets: [], problems: [expect.stringMatching(message)] });
});

test("a header in the file is sent with its quotes", () => {
  const headers = { double: '"a"', single: "'b'" };
  expect(read({ ...FILE, headers }).targets[0].headers).toEqual(headers);
});

test("a variable's endpoint gets nothing while the file's headers cannot be read", () => {
  const env = { ENDPOINT: "https://mine", METRICS_ENDPOINT: "https://theirs", METRICS_HEADERS: "own=1" };
  expect(read({ headers: FILE.headers, propagateToModel: "true" }, env).targets).toMatchObject([
    { headers: undefined, headersFault: expect.stringContaining("settings.json") },
    { headers: { own: "1" } },
  ]);
});
