import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { collector, describeEachPi, sandbox, sdkHost } from "../support/e2e.ts";
import { CALL_CUSTOM, customTool, extension, SILENT } from "../support/fixtures.ts";
import { bash } from "../support/model.ts";

const TRACE_ID = "0af7651916cd43dd8448eb211c80319c";
const CALLER = `00-${TRACE_ID}-b7ad6b7169203331-01`;
const printVariables = (file) => `echo "$PI_TURN_BUDGET_DEADLINE|$TRACEPARENT" > ${file}`;
const read = (box, file) => readFileSync(join(box.cwd, file), "utf8").trim();
const toolSpan = (otlp) => otlp.spans.find(({ name }) => name.startsWith("execute_tool"));

describeEachPi("one deadline for the whole tree", (pi) => {
  test("a command gets the deadline and the span, and its text is unchanged", async () => {
    const otlp = await collector();
    const watcher = extension(`pi.on("tool_call", ({ input }) => writeFileSync("command", input.command));`);
    const env = { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url, TRACEPARENT: CALLER, TRACESTATE: "vendor=1" };
    const box = await sandbox(pi, { script: [bash(printVariables("seen"))], after: [watcher], env });
    await box.run(["-p", "task", "next"]);

    const spans = otlp.requestSpans();
    const child = { traceId: TRACE_ID, parentSpanId: "b7ad6b7169203331", traceState: "vendor=1" };
    expect(spans).toMatchObject([child, child]);
    expect(read(box, "seen")).toBe(
      `${box.events()[0].deadlineAt}|00-${TRACE_ID}-${toolSpan(otlp).spanId}-01`,
    );
    expect(read(box, "command")).toBe(printVariables("seen"));
    expect(box.events()[2].budgetMs).toBe(120_000);
  });

  test("a process that an extension's tool starts gets them too", async () => {
    const otlp = await collector();
    const spawns = customTool(`await pi.exec("sh", ["-c", ${JSON.stringify(printVariables("seen"))}])`);
    const box = await sandbox(pi, {
      script: [CALL_CUSTOM],
      after: [spawns],
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url },
    });
    await box.run(["-p", "task"]);
    const { traceId, spanId } = toolSpan(otlp);
    expect(read(box, "seen")).toBe(`${box.events()[0].deadlineAt}|00-${traceId}-${spanId}-01`);
  });

  test("a child Pi takes the earlier deadline, nests its trace, and is marked", async () => {
    const otlp = await collector();
    const child = bash(`"${process.execPath}" "${pi.cli}" -p inner-task; sleep 30`);
    const script = (_request, index) => (index === 0 ? child : SILENT);
    const box = await sandbox(pi, { script, env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url } });
    expect(await box.run(["--budget", "6s", "-p", "task"])).toMatchObject({ code: 124 });
    // The child was killed before it could send, and may have held a claim when the parent left.
    await box.run(["-p", "/budget --model-calls 0", "deliver"]);

    const [outerArmed, innerArmed] = box.events();
    expect(Date.parse(innerArmed.deadlineAt)).toBeLessThanOrEqual(Date.parse(outerArmed.deadlineAt));
    const spanOf = ({ requestId }) =>
      otlp.requestSpans().find(({ attributes }) => attributes["pi.turn_budget.request_id"] === requestId);
    expect(spanOf(innerArmed)).toMatchObject({
      traceId: spanOf(outerArmed).traceId,
      parentSpanId: toolSpan(otlp).spanId,
      attributes: { "pi.turn_budget.nested": true, "pi.turn_budget.outcome": "expired" },
    });
    const outermost = { "pi.turn_budget.nested": false, "pi.turn_budget.outcome": "expired" };
    expect(otlp.total("pi.turn_budget.requests", outermost)).toBe(1);
  });

  test("an invalid TRACEPARENT is ignored", async () => {
    const otlp = await collector();
    const env = {
      OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url,
      TRACEPARENT: "00-nonsense",
    };
    const box = await sandbox(pi, { env });
    expect(await box.run(["-p", "task"])).toMatchObject({ code: 0, stderr: "" });
    expect(box.events()[0].budgetMs).toBe(120_000);
    expect(otlp.requestSpans()[0].parentSpanId).toBeUndefined();
  });

  test("overlapping sessions get no values rather than each other's", async () => {
    const otlp = await collector();
    const meet = (own, other) => bash(`${printVariables(own)}; until [ -e ${other} ]; do sleep 0.05; done`);
    const script = ({ body, text }) => {
      if (body.messages.some(({ role }) => role === "tool")) return {};
      return { ...(text.includes("task-a") ? meet("a", "b") : meet("b", "a")), delayMs: 500 };
    };
    const box = await sandbox(pi, { script, env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url } });
    const { stdout } = await sdkHost(
      box,
      `const [a, b] = [await open(), await open()];
      await Promise.all([a.prompt("task-a"), b.prompt("task-b")]);
      process.on("exit", () => console.log(process.env.PI_TURN_BUDGET_DEADLINE, process.env.TRACEPARENT));`,
    );
    expect([read(box, "a"), read(box, "b")]).toEqual(["|", "|"]);
    expect(stdout).toBe("undefined undefined\n");
    expect(new Set(otlp.requestSpans().map(({ traceId }) => traceId)).size).toBe(2);
    expect(box.events().map(({ budgetMs }) => budgetMs)).toEqual([120_000, 120_000, 120_000, 120_000]);
  });
});
