import fc from "fast-check";
import { marked } from "marked";
import { expect, test } from "vitest";
import { summarize } from "../../src/cli/summary.ts";
import { noUsage } from "../../src/core/limits.ts";

const usage = { ...noUsage(), inputTokens: 900, outputTokens: 100, usd: 0.25 };
const split = { modelMs: 40_000, toolMs: 20_000, waitMs: 0, otherMs: 1500 };
const request = { requestId: "a", name: "pi", stopReason: "time", elapsedMs: 61_500, split, usage };

const job = (requests, more = {}) => ({
  stopReason: "time",
  exitCode: 124,
  elapsedMs: 62_000,
  budgetMs: 60_000,
  limits: { usd: 5 },
  usage,
  modelCalls: 3,
  toolCalls: 2,
  correlationId: "github-42-1",
  traceId: null,
  requests,
  ...more,
});

test("says where each request's time went", () => {
  const refused = { ...request, requestId: "b", stopReason: "refused", refusedFor: "time", usage: noUsage() };
  expect(summarize(job([request, refused])).trim()).toMatchInlineSnapshot(`
    "### Turn budget: stopped by a deadline

    - Exit code 124 after 1m 02s
    - Allowed: 1m, $5.00
    - Spent: $0.25, 1000 tokens, 2 tool calls, 3 model calls in 2 requests
    - Correlation ID: \`github-42-1\`

    | # | Agent | Outcome | Time | Model | Tools | Other | Tokens | Cost |
    | --: | --- | --- | --: | --: | --: | --: | --: | --: |
    | 1 | \`pi\` | stopped by a deadline | 1m 02s | 40s | 20s | 1.5s | 1000 | $0.25 |
    | 2 | \`pi\` | refused (time) |  |  |  |  | 0 | $0.00 |"
  `);
});

test("a name stays text in its own cell, as a Markdown parser reads it", () => {
  const unit = fc.constantFrom(..."|`\\\n\r *_[]()<>&#@:!x\x1b", "<img src=x>", "http://a.b", "\u202e");
  fc.assert(
    fc.property(fc.string({ unit, minLength: 1 }), (name) => {
      const blocks = marked.lexer(summarize(job([{ ...request, name }], { correlationId: name })));
      const [, list, table, ...more] = blocks.filter(({ type }) => type !== "space");
      expect(more).toEqual([]);
      expect(list.items.at(-1).tokens[0].tokens.map(({ type }) => type)).toEqual(["text", "codespan"]);
      expect(table.rows).toHaveLength(1);
      expect(table.rows[0][1].tokens).toMatchObject([{ type: "codespan" }]);
      expect(table.rows[0].at(-1).text).toBe("$0.25");
    }),
    { numRuns: 500 },
  );
});

test("stays far below GitHub's limit of 1 MiB", () => {
  const summary = summarize(job(Array(20_000).fill({ ...request, name: "x".repeat(5000) })));
  expect(summary.length).toBeLessThan(100_000);
  expect(summary).toContain("And 19800 more requests.");
});
