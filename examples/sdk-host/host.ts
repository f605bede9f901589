// A service that embeds Pi: each call has its own allowance and ID, within its tenant's, in one trace of the host's.
//   npx tsx examples/sdk-host/host.ts
import {
  createAgentSession,
  createBashTool,
  DefaultResourceLoader,
  getAgentDir,
  SessionManager,
} from "@earendil-works/pi-coding-agent";
import { type BudgetOptions, createAllowance } from "pi-turn-budget";
import { otelExport, turnBudget } from "pi-turn-budget/pi";
import { provider, tracer } from "./tracing.ts";

const tenant = createAllowance({ modelCalls: 200, attributes: { "tenant.id": "acme" } });

async function openSession() {
  const cwd = process.cwd();
  // The results below say all that its notices would.
  const budget = turnBudget({ onNotice() {} });
  const extensionFactories = [budget, otelExport({ tracer })];
  const resourceLoader = new DefaultResourceLoader({ cwd, agentDir: getAgentDir(), extensionFactories });
  await resourceLoader.reload();
  // With this, a Pi that a command starts spends from the same call.
  const customTools = [createBashTool(cwd, { spawnHook: budget.spawnHook })];
  const sessionManager = SessionManager.inMemory();
  return (await createAgentSession({ resourceLoader, customTools, sessionManager })).session;
}

async function ask(prompt: string, options: BudgetOptions): Promise<void> {
  const session = await openSession();
  const call = createAllowance({ parent: tenant, ...options });
  const { stopReason, usage } = await call.run(() => session.prompt(prompt)).finally(() => session.dispose());
  console.log(`${options.correlationId}: ${stopReason}, $${usage.usd}`);
}

// Each request's span becomes a child of the span that is active at `prompt()`.
// The second budget is far too short, so that the trace shows an expiry.
await tracer.startActiveSpan("review", async (review) => {
  await Promise.all([
    ask("Say in one line what this project does.", { budgetMs: 60_000, correlationId: "review-7/summary" }),
    ask("Read every file and list the bugs. Change nothing.", {
      budgetMs: 3000,
      correlationId: "review-7/audit",
    }),
  ]).finally(() => review.end());
});
await provider.shutdown();
