// Other extensions and model scripts that several test files meet.
import type { ModelRequest, Step } from "./model.ts";

/** Long enough for a loaded machine to reach the state under test. */
export const SHORT_BUDGET = { PI_TURN_BUDGET_MS: "1500" };

export const SILENT: Step = { hang: "silent" };

/** An extension whose factory has this body, with `sleep`, `spin` and `touch` in scope. */
export const extension = (body: string) => `
import { existsSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
const spin = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
const touch = (name) => writeFileSync(name, "");
export default (pi) => { ${body} };`;

/** An extension with one tool, `custom`, which runs `body` and never looks at its signal. `body` may set `usage`. */
export const customTool = (body: string) =>
  extension(`pi.registerTool({
    name: "custom", label: "custom", description: "custom", parameters: { type: "object", properties: {} },
    async execute(_id, _args, _signal, _onUpdate, ctx) {
      let usage;
      ${body};
      return { content: [{ type: "text", text: "ok" }], details: {}, usage };
    },
  });`);

export const CALL_CUSTOM: Step = { tools: [{ name: "custom", args: {} }] };

export const ASKS_PERMISSION = extension(`pi.on("tool_call", async (_event, ctx) =>
  (await ctx.ui.confirm("Allow?", "Run it?")) ? undefined : { block: true, reason: "denied" });`);

export const EAGER_COMPACTION = { compaction: { keepRecentTokens: 1 } };

export const isSummaryRequest = ({ body }: ModelRequest) => !body.tools?.length;

/** Answers a first prompt, overflows once on the second, and plays `summary` for the compaction. */
export function overflowOnce(summary: Step) {
  let calls = 0;
  return (request: ModelRequest): Step => {
    if (isSummaryRequest(request)) return summary;
    return ++calls === 2 ? { error: "context_length_exceeded" } : {};
  };
}

/** The shell command that runs a child Pi. */
export const childPi = (pi: { cli: string }, args: string) => `"${process.execPath}" "${pi.cli}" ${args}`;

/** Plays a script of its own for each conversation, chosen by a word in its first prompt. "Done." follows each. */
export function byTask(scripts: Record<string, Step[] | (() => Step)>) {
  return ({ body: { messages } }: ModelRequest): Step => {
    const prompt = JSON.stringify(messages.find(({ role }) => role === "user"));
    const [, script = []] = Object.entries(scripts).find(([word]) => prompt.includes(word)) ?? [];
    return Array.isArray(script)
      ? (script[messages.filter(({ role }) => role === "assistant").length] ?? {})
      : script();
  };
}

/** The source of a usage in Pi's form, of 100 tokens. */
export const piUsage = (usd: number) =>
  JSON.stringify({
    ...{ input: 90, output: 10, cacheRead: 0, cacheWrite: 0, totalTokens: 100 },
    cost: { input: usd, output: 0, cacheRead: 0, cacheWrite: 0, total: usd },
  });
