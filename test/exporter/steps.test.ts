import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { collector } from "../support/e2e.ts";
import { requestEvents } from "../support/events.ts";
import { DOWN, pipelineTo, TRACES_ONLY } from "./start-pipeline.ts";

const usage = { inputTokens: 10, outputTokens: 7, cacheReadTokens: 30, cacheWriteTokens: 5, usd: 0.25 };

/** Plays a request of 900 ms. A step without `endMs` is still running at its end. */
async function exported(steps, split = {}) {
  const otlp = await collector();
  const { pipeline, flush } = pipelineTo(otlp.url);
  const [armed, released] = requestEvents(900);
  const { requestId } = armed;
  const records = steps.flatMap((step, index) => {
    const record = { requestId, stepId: index + 1, startMs: 0, ...step };
    const end = step.endMs === undefined ? [] : [[step.endMs, { ...record, type: "activity" }]];
    return [[record.startMs, { ...record, type: "started" }], ...end];
  });
  pipeline.onEvent(armed);
  for (const [, record] of records.sort(([a], [b]) => a - b)) pipeline.onRecord(record);
  pipeline.onRecord({
    type: "summary",
    requestId,
    stopReason: "completed",
    running: [],
    usage,
    split: { modelMs: 0, toolMs: 0, waitMs: 0, otherMs: 0, ...split },
  });
  pipeline.onEvent(released);
  await flush();
  const series = (name) =>
    Object.fromEntries(
      otlp.points
        .filter((point) => point.name === `pi.turn_budget.${name}`)
        .map(({ attributes, value }) => [Object.values(attributes).filter(Boolean).join(" "), value]),
    );
  return { otlp, series };
}

test("time goes to the step that had it, and adds up to the request's", async () => {
  const { series } = await exported(
    [
      { kind: "model", name: "big", endMs: 100 },
      { kind: "tool", name: "bash", startMs: 100, endMs: 300 },
      { kind: "tool", name: "script", startMs: 200, endMs: 700 },
      { kind: "tool", name: "read", parentStepId: 3, startMs: 400, endMs: 500 },
      { kind: "wait", name: "confirm", startMs: 550, endMs: 700 },
      { kind: "model", name: "small", startMs: 750 },
    ],
    { modelMs: 250, toolMs: 450, waitMs: 150, otherMs: 50 },
  );
  expect(series("time")).toEqual({
    "model big": 0.1,
    "model small": 0.15,
    "tool bash": 0.15,
    "tool script": 0.2,
    "tool read": 0.1,
    wait: 0.15,
    other: 0.05,
  });
});

test("cost and tokens go by model or tool, as on the spans", async () => {
  const answer = {
    responseModel: "big-2027",
    finishReason: "length",
    firstChunkMs: 1500,
    reasoningTokens: 4,
  };
  const { otlp, series } = await exported([
    { kind: "model", name: "big", provider: "google", endMs: 1, usage, ...answer },
    { kind: "compaction", name: "big", provider: "google", endMs: 2, usage },
    {
      kind: "tool",
      name: "search",
      endMs: 3,
      usage: { ...usage, inputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 },
    },
  ]);
  expect(series("cost")).toEqual({ "gcp.gemini big": 0.5, search: 0.25 });
  expect(series("tokens")).toEqual({
    "gcp.gemini big input": 20,
    "gcp.gemini big output": 14,
    "gcp.gemini big cache_read": 60,
    "gcp.gemini big cache_write": 10,
    "search output": 7,
  });
  expect(otlp.spans.map(({ attributes }) => attributes["gen_ai.usage.cost"])).toEqual([
    0.25,
    0.25,
    0.25,
    undefined,
  ]);
  expect(otlp.spans[0].attributes).toMatchObject({
    "gen_ai.response.model": "big-2027",
    "gen_ai.response.finish_reasons": ["length"],
    "gen_ai.response.time_to_first_chunk": 1.5,
    "gen_ai.usage.input_tokens": 45,
    "gen_ai.usage.reasoning.output_tokens": 4,
    "gen_ai.usage.cache_write.input_tokens": 5,
  });
});

test("a model with all token types, Pi's four tools and a dialog make 33 series", async () => {
  const tools = ["read", "bash", "edit", "write"].map((name) => ({
    kind: "tool",
    name,
    startMs: 100,
    endMs: 500,
  }));
  const { otlp } = await exported([{ kind: "model", name: "big", endMs: 100, usage }, ...tools], {
    modelMs: 100,
    toolMs: 400,
    waitMs: 200,
    otherMs: 200,
  });
  // In Prometheus a histogram is its buckets, a sum and a count.
  const counts = otlp.points.map(({ bucketCounts }) => (bucketCounts ? bucketCounts.length + 2 : 1));
  expect(counts.reduce((sum, count) => sum + count)).toBe(33);
});

test.for([
  ["/home/MARK/small", "small"],
  ["~/MARK/small/", "small/"],
  ["C:\\MARK\\small", "small"],
  ["file:///MARK/small", "small"],
  ["MARK/models/small.gguf", "small.gguf"],
  ["meta-llama/small", "meta-llama/small"],
])("the model %s is exported as %s", async ([name, shown]) => {
  const { otlp } = await exported([{ kind: "model", name, responseModel: name, endMs: 5, usage }], {
    modelMs: 5,
  });
  expect(otlp.spans[0].name).toBe(`chat ${shown}`);
  expect(otlp.posts.map(({ body }) => body).join()).not.toContain("MARK");
});

test("a running request's steps reach the disk as they end, in one file through an outage", async () => {
  const otlp = await collector({ misbehave: DOWN });
  const { pipeline, dir, status, flush } = pipelineTo(otlp.url, TRACES_ONLY);
  const [armed] = requestEvents(5);
  pipeline.onEvent(armed);
  for (const stepId of [1, 2, 3]) {
    pipeline.onRecord({
      type: "activity",
      requestId: armed.requestId,
      stepId,
      kind: "tool",
      name: "bash",
      startMs: 0,
      endMs: 1,
    });
    await expect.poll(() => status().waiting).toBe(stepId);
  }
  expect(readdirSync(dir)).toHaveLength(1);
  otlp.misbehave = undefined;
  await flush();
  expect(otlp.spans).toHaveLength(3);
});
