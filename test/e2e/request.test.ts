import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseBudgetEvent } from "../../src/index.ts";
import { collector, describeEachPi, sandbox } from "../support/e2e.ts";
import { bash } from "../support/model.ts";
import { readJsonLines } from "../support/pi.ts";

describeEachPi("a request", (pi) => {
  test("is released under the default budget, and leaves events, receipts, evidence and a trace", async () => {
    const otlp = await collector();
    const env = { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url, PI_TURN_BUDGET_CORRELATION_ID: "build-42" };
    const box = await sandbox(pi, { script: [bash("echo hi")], env });

    expect(await box.run(["-p", "task"])).toMatchObject({ code: 0, stdout: "Done.\n", stderr: "" });

    const events = box.events();
    expect(box.lifecycle()).toEqual(["armed", "released"]);
    for (const event of events) {
      expect(parseBudgetEvent(event)).toEqual({ ok: true, event });
      expect(event).toMatchObject({
        budgetMs: 120_000,
        correlationId: "build-42",
        requestId: events[0].requestId,
      });
    }
    const receipts = box.entries().filter(({ customType }) => customType === "pi-turn-budget-receipt");
    expect(receipts.map(({ data }) => data)).toEqual(events);
    expect(readJsonLines(readFileSync(join(box.cwd, ".pi/turn-budget/evidence.jsonl"), "utf8"))).toEqual(
      events,
    );

    expect(otlp.spans.map(({ name }) => name)).toEqual([
      "chat scripted",
      "execute_tool bash",
      "chat scripted",
      "invoke_agent pi",
    ]);
    expect(otlp.requestSpans()[0]).toMatchObject({
      startMs: Date.parse(events[0].startedAt),
      endMs: Date.parse(events[0].startedAt) + events[1].elapsedMs,
      status: { code: 0 },
      resource: { "service.name": "pi" },
      attributes: {
        "pi.turn_budget.request_id": events[0].requestId,
        "pi.turn_budget.correlation_id": "build-42",
        "pi.turn_budget.outcome": "released",
        "pi.turn_budget.stop_reason": "completed",
        "pi.turn_budget.external_state": "unknown",
        "pi.turn_budget.tool_calls": 1,
        "pi.turn_budget.model_calls": 2,
        "pi.turn_budget.input_tokens": 200,
        "pi.turn_budget.total_cost_usd": 0.22,
        "gen_ai.conversation.id": box.entries()[0].id,
      },
    });
    expect(otlp.total("pi.turn_budget.armed")).toBe(1);
    expect(otlp.total("pi.turn_budget.requests", { "pi.turn_budget.stop_reason": "completed" })).toBe(1);
  });

  test("expires in a tool, exits 124, and its trace says why", async () => {
    const otlp = await collector();
    const box = await sandbox(pi, {
      script: [bash("sleep 30")],
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url },
    });

    const { code, stdout, stderr } = await box.run(["--budget", "2s", "-p", "task"]);

    expect({ code, stdout }).toEqual({ code: 124, stdout: "" });
    expect(stderr.split("\n").filter((line) => line.includes("Turn budget"))).toEqual([
      expect.stringMatching(
        /of 2s expired\. Of .*model .*tools .*Running at the deadline: tool bash .*Side effects.*To continue.* run: pi --session \S+ -p "\/budget continue 1m"$/,
      ),
    ]);
    expect(box.lifecycle()).toEqual(["armed", "expired"]);
    expect(box.model.requests).toHaveLength(1);
    const [request] = otlp.requestSpans();
    expect(request).toMatchObject({
      status: { code: 2, message: "budget of 2000 ms expired in execute_tool bash" },
      attributes: {
        "pi.turn_budget.outcome": "expired",
        "pi.turn_budget.stop_reason": "time",
        "pi.turn_budget.abort_requested": true,
        "pi.turn_budget.running_at_expiry": "execute_tool bash",
      },
    });
    expect(otlp.spans.find(({ name }) => name === "execute_tool bash")).toMatchObject({
      parentSpanId: request.spanId,
      attributes: { "error.type": "aborted", "pi.turn_budget.overrun_ms": expect.any(Number) },
    });
  });
});
