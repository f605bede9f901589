// A model that does what the prompt says, and the Pi commands that end in each way.
import { SILENT } from "../../support/fixtures.ts";
import { bash, type ModelRequest, type Step } from "../../support/model.ts";
import { type Env, NEWEST_PI, ROOT, type Sandbox } from "../../support/pi.ts";

const piCommand = (...args: string[]) =>
  `"${process.execPath}" "${NEWEST_PI.cli}" ${args.join(" ")} </dev/null`;

const FIRST_STEPS: Record<string, Step> = {
  "task-work": bash("true"),
  "task-hang": bash("sleep 60"),
  "task-wait": SILENT,
  "task-splurge": { ...bash("true"), usage: { input: 2000, output: 0 } },
  "task-fail": { error: "The key is not valid." },
  "task-delegate": bash(piCommand("-p", "task-work")),
  "task-overreach": bash(piCommand("--budget", "1s", "-p", "task-wait")),
};

export function obey({ body }: ModelRequest): Step {
  const last = body.messages.at(-1);
  if (last?.role === "tool") return {};
  return (
    FIRST_STEPS[
      JSON.stringify(last)
        .match(/task-\w+/g)
        ?.at(-1) ?? ""
    ] ?? {}
  );
}

/** One request of a program that uses the library, and whose tool `search` costs 50 cents. */
export function runPaidTool(box: Sandbox, env: Env) {
  const source = `
    import { withBudget } from "${ROOT}/dist/index.js";
    import { startExport } from "${ROOT}/dist/otlp.js";
    const exporter = startExport();
    await withBudget({ budgetMs: 60_000 }, (budget) =>
      budget.tool("search", async (step) => {
        await new Promise((resolve) => setTimeout(resolve, 20));
        step.usage({ usd: 0.5 });
      }),
    );
    await exporter.flush();`;
  return box.node([box.write("paid-tool.mjs", source)], { ...env, OTEL_SERVICE_NAME: "pi" }).exited;
}

/** Pi refuses a request whose limit it cannot read. */
export const REFUSED = { PI_TURN_BUDGET_USD: "lots" };

/** What Pi itself wrote in its session files, in dollars. */
export const sessionCost = (box: Sandbox) =>
  box.entries().reduce((sum, { message }) => sum + (message?.usage?.cost.total ?? 0), 0);
