// An agent loop that is not Pi's, under a budget and with a full trace.
//   OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318 npx tsx examples/plain-loop/loop.ts
import { withBudget } from "pi-turn-budget";
import { startExport } from "pi-turn-budget/otlp";
import { ask, search } from "./stand-ins.ts";

const exporter = startExport();

const result = await withBudget({ name: "triage", budgetMs: 30_000, usd: 0.5 }, async (budget) => {
  const messages = ["Why is the build red?"];
  for (;;) {
    const reply = await budget.model({ provider: "openai", name: "gpt" }, async (step) => {
      const { usage, ...answer } = await ask(messages, step.signal);
      step.usage(usage);
      return answer;
    });
    if (!reply.wantsSearch) return reply.text;
    messages.push(await budget.tool("search", (step) => search(reply.text, step.signal)));
  }
});

console.log(result.value ?? "No answer.");
console.log(`${result.stopReason} after ${result.elapsedMs} ms, for $${result.usage.usd}`);
if (result.traceId) console.log(`Trace ${result.traceId}`);
await exporter.flush();
