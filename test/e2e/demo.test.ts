import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { collector } from "../support/e2e.ts";
import { ROOT } from "../support/pi.ts";

const demo = (env = {}) =>
  promisify(execFile)(process.execPath, ["--import", "tsx", "examples/demo/demo.ts"], {
    cwd: ROOT,
    env: { PATH: process.env.PATH, ...env },
  });

test("the demo prints a request that completes, one that expires and one that wraps up, with their traces", async () => {
  const { stdout } = await demo();
  expect(stdout).toMatch(
    /exit 0.*Now the slow ones.*exit 124.*Not done: .*exit 124.*completed, trace.*time, trace.*▒ .*aborted.*wrap_up, trace/s,
  );
});

test("the demo sends to an endpoint that is set", async () => {
  const otlp = await collector();
  await demo({ OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url });
  expect(otlp.requestSpans().map(({ attributes }) => attributes["pi.turn_budget.stop_reason"])).toEqual([
    "completed",
    "time",
    "wrap_up",
  ]);
});
