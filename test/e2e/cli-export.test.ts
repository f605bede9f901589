import { expect, test } from "vitest";
import { cliBox } from "../cli/support.ts";
import { answering } from "../support/collector.ts";
import { collector } from "../support/e2e.ts";

async function exporting(misbehave?) {
  const otlp = await collector({ misbehave });
  return { otlp, box: await cliBox({ env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url } }) };
}

test("export test passes only if the collector accepts", async () => {
  const { otlp, box } = await exporting();
  expect(await box.cli(["export", "test"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(otlp.url),
  });
  expect(otlp.spans).toHaveLength(1);

  otlp.misbehave = answering(401);
  expect(await box.cli(["export", "test"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("401"),
  });
  await otlp.close();
  expect((await box.cli(["export", "test"])).code).toBe(1);
});

test.for(["test", "flush"])("export %s fails with export off, and says why", async (action) => {
  const exit = await (await cliBox()).cli(["export", action]);
  expect(exit).toMatchObject({ code: 1, stdout: expect.stringContaining("OTEL_EXPORTER_OTLP_ENDPOINT") });
});

test("a collector that fails changes no job's exit code, and export flush delivers later", async () => {
  const { otlp, box } = await exporting(answering(401));
  const exit = await box.job([], "true");
  expect(exit).toMatchObject({ code: 0, stderr: expect.stringContaining("Not delivered: 1") });
  expect((await box.cli(["export", "flush"])).code).toBe(1);

  otlp.misbehave = undefined;
  expect(await box.cli(["export", "flush"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("1 sent"),
  });
  expect(otlp.spans).toMatchObject([{ name: "job", traceId: exit.result.traceId }]);
});

test("run delivers what a step left in the outbox", async () => {
  const { otlp, box } = await exporting(() => false);
  otlp.misbehave = (post, response) => !box.exists("healthy") && answering(503)(post, response);
  const { result } = await box.job([], "pi -p task; touch healthy");
  expect(otlp.requestSpans()).toMatchObject([{ traceId: result.traceId }]);
  expect(otlp.total("pi.turn_budget.armed")).toBe(1);
});

test("only export resend takes a backlog to another collector", async () => {
  const { box } = await exporting(answering(401));
  await box.job([], "true");
  const other = await collector();
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: other.url };

  const flush = await box.cli(["export", "flush"], env);
  expect(flush).toMatchObject({ code: 1, stderr: expect.stringContaining("export resend") });
  expect(other.spans).toEqual([]);
  expect((await box.cli(["export", "resend"], env)).code).toBe(0);
  expect(other.spans).toHaveLength(1);
});
