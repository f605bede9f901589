import { expect, test } from "vitest";
import { collector, describeEachPi, sandbox } from "../support/e2e.ts";
import { bash } from "../support/model.ts";

const lasted = ({ startMs, endMs }) => endMs - startMs;

describeEachPi("a whole trace", (pi) => {
  test("has these spans, and these attributes and no other", async () => {
    const otlp = await collector();
    const box = await sandbox(pi, {
      script: [
        { ...bash("sleep 0.6; exit 3"), usage: { input: 100, output: 25 } },
        { delayMs: 200, usage: { input: 400, output: 100 } },
      ],
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url, PI_TURN_BUDGET_CORRELATION_ID: "build-42" },
    });
    await box.run(["--budget", "45s", "-p", "task"]);

    const [armed, released] = box.events();
    const [first, tool, second, request] = otlp.spans;
    const child = { traceId: request.traceId, parentSpanId: request.spanId, events: [] };
    expect(otlp.spans).toMatchObject([
      { ...child, name: "chat scripted", kind: 3, status: { code: 0 } },
      { ...child, name: "execute_tool bash", kind: 1, status: { code: 2 } },
      { ...child, name: "chat scripted", kind: 3, status: { code: 0 } },
      { name: "invoke_agent pi", kind: 1, status: { code: 0 }, startMs: Date.parse(armed.startedAt) },
    ]);
    expect(lasted(request)).toBe(released.elapsedMs);
    expect(lasted(tool)).toBeGreaterThanOrEqual(600);
    expect(lasted(second)).toBeGreaterThanOrEqual(200);

    const identity = {
      "gen_ai.conversation.id": box.entries()[0].id,
      "pi.turn_budget.request_id": armed.requestId,
      "pi.turn_budget.correlation_id": "build-42",
      "pi.turn_budget.nested": false,
    };
    const chat = (input, output, usd, finishReason) => ({
      ...identity,
      "gen_ai.response.model": "scripted",
      "gen_ai.response.finish_reasons": [finishReason],
      "gen_ai.response.time_to_first_chunk": expect.any(Number),
      "gen_ai.usage.cache_write.input_tokens": 0,
      "gen_ai.usage.cost": expect.closeTo(usd, 9),
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": "local",
      "gen_ai.request.model": "scripted",
      "gen_ai.usage.input_tokens": input,
      "gen_ai.usage.output_tokens": output,
      "gen_ai.usage.cache_read.input_tokens": 0,
      "gen_ai.usage.cache_creation.input_tokens": 0,
      "pi.turn_budget.cost_usd": expect.closeTo(usd, 9),
    });
    expect(first.attributes).toEqual(chat(100, 25, 0.125, "tool_call"));
    expect(second.attributes).toEqual(chat(400, 100, 0.5, "stop"));
    const firstChunkMs = Math.round(1000 * second.attributes["gen_ai.response.time_to_first_chunk"]);
    expect(firstChunkMs).toBeGreaterThanOrEqual(200);
    expect(firstChunkMs).toBeLessThanOrEqual(lasted(second));
    expect(tool.attributes).toEqual({
      ...identity,
      "gen_ai.tool.call.id": "call_0_0",
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": "bash",
      "error.type": "tool_error",
    });

    const modelMs = lasted(first) + lasted(second);
    // 0.73.1 can start a model call before it reports the end of a tool, and then the model has that time.
    const toolMs = Math.min(tool.endMs, second.startMs) - tool.startMs;
    expect(request.attributes).toEqual({
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": "pi",
      "gen_ai.provider.name": "local",
      "gen_ai.request.model": "scripted",
      ...identity,
      "pi.turn_budget.budget_ms": 45_000,
      "pi.turn_budget.elapsed_ms": released.elapsedMs,
      "pi.turn_budget.outcome": "released",
      "pi.turn_budget.stop_reason": "completed",
      "pi.turn_budget.abort_requested": false,
      "pi.turn_budget.external_state": "unknown",
      "pi.turn_budget.model_ms": modelMs,
      "pi.turn_budget.tool_ms": toolMs,
      "pi.turn_budget.wait_ms": 0,
      "pi.turn_budget.other_ms": released.elapsedMs - modelMs - toolMs,
      "pi.turn_budget.model_calls": 2,
      "pi.turn_budget.tool_calls": 1,
      "pi.turn_budget.input_tokens": 500,
      "pi.turn_budget.output_tokens": 125,
      "pi.turn_budget.total_cost_usd": 0.625,
      "pi.turn_budget.usage_incomplete": false,
    });
  });
});
