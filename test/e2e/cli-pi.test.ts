import { expect, test } from "vitest";
import { cliBox } from "../cli/support.ts";
import { collector, describeEachPi } from "../support/e2e.ts";
import { SILENT } from "../support/fixtures.ts";
import { bash } from "../support/model.ts";

const stopReasons = ({ requests }) => requests.map(({ stopReason }) => stopReason);

describeEachPi("run around Pi", (pi) => {
  test("shares dollars among steps, gives them the job's time, and refuses the one too many", async () => {
    const box = await cliBox({}, pi);

    const exit = await box.job(
      ["--budget", "20m", "--usd", "0.20"],
      "pi -p one; pi -p two; pi -p three; true",
    );

    expect(exit).toMatchObject({ code: 124, stdout: "Done.\nDone.\n" });
    expect(exit.stderr).toContain("The job's limit of $0.20 is used up");
    expect(exit.result).toMatchObject({ stopReason: "refused", usage: { usd: 0.22 }, modelCalls: 2 });
    expect(stopReasons(exit.result)).toEqual(["completed", "completed", "refused"]);
    expect(exit.result.requests[2].refusedFor).toBe("usd");
    expect(exit.result.requests[0].budgetMs).toBeGreaterThan(19 * 60_000);
    expect(box.model.requests).toHaveLength(2);
  });

  test("takes a step's invalid setting for the command's failure, not a budget's stop", async () => {
    const box = await cliBox({}, pi);
    const { result } = await box.job([], "PI_TURN_BUDGET_USD=five pi -p task");
    expect(result).toMatchObject({ exitCode: 2, stopReason: "error", requests: [{ refusedFor: "invalid" }] });
  });

  test("shares a count among parallel steps", async () => {
    const box = await cliBox({ script: () => bash("true") }, pi);
    const { result } = await box.job(["--model-calls", "5"], "pi -p one & pi -p two & wait");
    expect(result).toMatchObject({ exitCode: 124, modelCalls: 5 });
    expect(box.model.requests).toHaveLength(5);
  });

  test("hands --wrap-up to the steps", async () => {
    const script = ({ text }) => (text.includes("[Turn budget]") ? { text: "So far." } : bash("true"));
    const box = await cliBox({ script }, pi);
    const exit = await box.job(["--model-calls", "10", "--wrap-up", "50%"], "pi -p task");
    expect(exit).toMatchObject({ stdout: "So far.\n", result: { modelCalls: 6 } });
  });

  test("ends a Pi that waits on an open stdin", async () => {
    const box = await cliBox({}, pi);
    const exit = await box.startJob(["--budget", "4s"], "pi -p task").exited;
    expect(exit.code).toBe(124);
    expect(box.result()).toMatchObject({ stopReason: "time", requests: [] });
  });

  test("makes one trace, whole even at the deadline", async () => {
    const otlp = await collector();
    const box = await cliBox({ script: [{}, SILENT] }, pi);
    const [traceId, parentSpanId] = ["a".repeat(32), "b".repeat(16)];
    const env = { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url, TRACEPARENT: `00-${traceId}-${parentSpanId}-01` };

    const { result } = await box.job(["--budget", "15s"], "pi -p one; pi -p two; sleep 60", env);

    expect(result).toMatchObject({ traceId, stopReason: "time", requests: [{ traceId }, { traceId }] });
    expect(stopReasons(result)).toEqual(["completed", "time"]);
    const job = otlp.spans.find(({ name }) => name === "job");
    expect(job).toMatchObject({ traceId, parentSpanId, status: { code: 2 } });
    expect(job.attributes).toMatchObject({ "process.exit.code": 124, "pi.turn_budget.stop_reason": "time" });
    const step = { traceId, parentSpanId: job.spanId, attributes: { "pi.turn_budget.nested": false } };
    expect(otlp.requestSpans()).toMatchObject([step, step]);
  });

  test("has the result of a request that a signal cut off", async () => {
    const box = await cliBox({ script: [SILENT] }, pi);
    const { child, exited } = box.startJob([], "pi -p task </dev/null; true");
    await box.asked();
    child.kill("SIGTERM");
    expect((await exited).code).toBe(143);
    expect(box.result()).toMatchObject({ stopReason: "aborted", requests: [{ stopReason: "shutdown" }] });
  });

  test("says so when no request reported to a spend limit", async () => {
    const box = await cliBox({ bare: true }, pi);
    const exit = await box.job(["--usd", "5"], "pi -p task");
    expect(exit.code).toBe(0);
    for (const text of [exit.stderr, exit.summary])
      expect(text).toContain("probably not installed in that Pi");
  });
});
