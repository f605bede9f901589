// Real Pi, sending straight to Jaeger with the one variable that examples/jaeger sets.
import { beforeAll, expect, test } from "vitest";
import { cliBox } from "../cli/support.ts";
import { sandbox } from "../support/e2e.ts";
import { NEWEST_PI } from "../support/pi.ts";
import { outline, startJaeger, tagsOf } from "./support/jaeger.ts";
import { obey } from "./support/tasks.ts";

let jaeger: Awaited<ReturnType<typeof startJaeger>>;

beforeAll(async () => {
  jaeger = await startJaeger();
  return jaeger.close;
});

const tracesOf = (build: string) => jaeger.search({ "pi.turn_budget.correlation_id": build });

const WORK = ["invoke_agent pi", "  chat scripted", "  execute_tool bash", "  chat scripted"];
const under = (lines: string[]) => lines.map((line) => `  ${line}`);

test.each(
  ["http/protobuf", "http/json", "grpc"].flatMap((protocol) =>
    ["none", "gzip"].map((compression) => ({ protocol, compression })),
  ),
)("$protocol arrives, with compression $compression", async ({ protocol, compression }) => {
  const build = `${protocol}-${compression}`;
  const box = await sandbox(NEWEST_PI, { script: obey });

  const exit = await box.run(["-p", "task-work"], {
    OTEL_EXPORTER_OTLP_ENDPOINT: protocol === "grpc" ? jaeger.grpc : jaeger.http,
    OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
    OTEL_EXPORTER_OTLP_COMPRESSION: compression,
    PI_TURN_BUDGET_CORRELATION_ID: build,
  });

  expect(exit).toMatchObject({ code: 0, stderr: "" });
  await expect.poll(async () => (await tracesOf(build)).map((trace) => outline(trace))).toEqual([WORK]);
  const [{ spans }] = await tracesOf(build);
  expect(spans.map(tagsOf)).toContainEqual(
    expect.objectContaining({
      "pi.turn_budget.request_id": box.events()[0].requestId,
      "pi.turn_budget.budget_ms": 120_000,
      "pi.turn_budget.total_cost_usd": expect.closeTo(0.22),
      "pi.turn_budget.nested": false,
    }),
  );
});

test("a job, its steps and their sub-agents are one tree", async () => {
  const box = await cliBox({ script: obey });

  const { code } = await box.job(["--budget", "2m"], "pi -p task-work && pi -p task-delegate", {
    OTEL_EXPORTER_OTLP_ENDPOINT: jaeger.http,
    PI_TURN_BUDGET_CORRELATION_ID: "job-1",
  });

  expect(code).toBe(0);
  await expect
    .poll(async () => (await tracesOf("job-1")).map((trace) => outline(trace)))
    .toEqual([["job", ...under([...WORK, ...WORK.slice(0, 3), ...under(under(WORK)), WORK[3]])]]);
});
