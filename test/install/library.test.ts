import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, inject, test } from "vitest";
import { collector } from "../support/e2e.ts";
import { ROOT } from "../support/pi.ts";
import { scratchDir } from "../support/scratch.ts";
import { envWith, MANAGERS } from "./managers.ts";

const { gitUrl, tarball } = inject("published");

const CONSUMER = `
import { trace } from "@opentelemetry/api";
import { armGuard, type BudgetEvent, judgeBudget, systemRuntime, withBudget } from "pi-turn-budget";
import schema from "pi-turn-budget/events-v1.schema.json" with { type: "json" };
import resultSchema from "pi-turn-budget/result-v1.schema.json" with { type: "json" };
import { startExport } from "pi-turn-budget/otlp";
import { createTelemetry } from "pi-turn-budget/otel";
import { turnBudget } from "pi-turn-budget/pi";

const telemetry = createTelemetry({ tracer: trace.getTracer("host") });
const seen: BudgetEvent["eventType"][] = [];
const emit = (event: BudgetEvent) => {
  telemetry.handleEvent(event);
  seen.push(event.eventType);
};
armGuard({ budgetMs: 60_000, abort() {}, emit }, systemRuntime).release();
console.log(seen.join(), judgeBudget({ consumed: 1, limit: 1 }).outcome, schema.type, typeof turnBudget({ usd: 1 }));

const exporter = startExport();
await withBudget({}, (budget) => budget.model({ name: resultSchema.title }, (step) => step.usage({ usd: 0.5 })));
await exporter.flush();

// @ts-expect-error The types are real, not any.
export const wrong = () => turnBudget({ budgetMs: "30s" });
// @ts-expect-error
export const alsoWrong = () => createTelemetry({ tracer: 1 });
`;

/** As the docs say. pnpm lets the consumer import only what it has added itself. */
const COMMANDS = {
  npm: {
    tarball: `npm install ${tarball}`,
    git: `npm install --allow-git=root git+${gitUrl}`,
    exec: "npx --no -- pi-turn-budget",
    lock: "package-lock.json",
  },
  pnpm: {
    tarball: `pnpm add ${tarball} @opentelemetry/api`,
    git: `pnpm add --allow-build=pi-turn-budget@git+${gitUrl} git+${gitUrl} @opentelemetry/api`,
    exec: "pnpm exec pi-turn-budget",
    lock: "pnpm-lock.yaml",
  },
};

describe.for(MANAGERS)("%s", (manager) => {
  test.for(["git", "tarball"])(
    "gives a typed library and the command from a %s source, without Pi",
    async (form) => {
      const commands = COMMANDS[manager.split(" ")[0]];
      const cwd = scratchDir();
      const otlp = await collector();
      const run = (line, env = {}) =>
        promisify(execFile)("sh", ["-c", line], { cwd, env: { ...envWith(manager), ...env } });
      writeFileSync(join(cwd, "package.json"), '{ "type": "module" }');
      writeFileSync(join(cwd, "main.ts"), CONSUMER);

      await run(commands[form]);
      await run(`"${ROOT}/node_modules/.bin/tsc" --strict --skipLibCheck --module nodenext main.ts`);
      const { stdout } = await run(`${commands.exec} run --usd 1 --result out.json -- node main.js`, {
        PI_CODING_AGENT_DIR: join(cwd, "agent"),
        OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url,
      });

      expect(stdout).toBe("pi-turn-budget:armed,pi-turn-budget:released exhausted object function\n");
      const { usage, traceId } = JSON.parse(readFileSync(join(cwd, "out.json"), "utf8"));
      expect(usage.usd).toBe(0.5);
      expect(otlp.spans.filter((span) => span.traceId === traceId)).toHaveLength(3);
      expect(readFileSync(join(cwd, commands.lock), "utf8")).not.toMatch(
        /(node_modules\/|')@earendil-works\/[\w-]+["@]/,
      );
    },
  );
});
