// The examples for harness authors, run as their headers say, on the built package.
import { chmodSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { collector, describeEachPi, sandbox } from "../support/e2e.ts";
import { SILENT } from "../support/fixtures.ts";
import { bash, type Script } from "../support/model.ts";
import { type Env, NEWEST_PI, type Pi, ROOT, type SandboxOptions } from "../support/pi.ts";

const TSX = createRequire(import.meta.url).resolve("tsx");

/** A sandbox where `pi`, and the SDK's package name, are this version of Pi. */
async function exampleBox(pi: Pi, options: SandboxOptions) {
  const box = await sandbox(pi, options);
  const command = box.write("bin/pi", `#!/bin/sh\nexec "${process.execPath}" "${pi.cli}" "$@"\n`);
  chmodSync(command, 0o755);
  box.env.PATH = dirname(command) + delimiter + box.env.PATH;
  // In place of the checkout's tsconfig, whose paths lead to the source.
  box.env.TSX_TSCONFIG_PATH = box.write("tsconfig.json", {
    compilerOptions: { paths: { "@earendil-works/pi-coding-agent": [pi.sdk] } },
  });
  return {
    ...box,
    example(path: string, args: string[] = [], env: Env = {}, stdin = "") {
      const { child, exited } = box.node(["--import", TSX, join(ROOT, "examples", path), ...args], env);
      child.stdin.end(stdin);
      return exited;
    },
  };
}

test("the plain loop gets a full trace, with no Pi", async () => {
  const otlp = await collector();
  const box = await exampleBox(NEWEST_PI, { env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url } });

  const { code, stdout, stderr } = await box.example("plain-loop/loop.ts");

  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  const { traceId, spanId } = otlp.spans.at(-1);
  expect(stdout).toMatch(
    new RegExp(`cart.test.js fails.\ncompleted after \\d+ ms, for \\$0.02\nTrace ${traceId}\n$`),
  );
  expect(otlp.spans).toMatchObject([
    ...["chat gpt", "execute_tool search", "chat gpt"].map((name) => ({
      name,
      traceId,
      parentSpanId: spanId,
    })),
    { name: "invoke_agent triage", attributes: { "pi.turn_budget.total_cost_usd": 0.02 } },
  ]);
  expect(otlp.total("pi.turn_budget.requests")).toBe(1);
});

describeEachPi("the examples", (pi) => {
  test.each([
    { installed: "is not", settings: { packages: [] } },
    { installed: "is also", settings: {} },
  ])(
    "the SDK host runs two budgets under its own span, when the package $installed installed",
    async ({ settings }) => {
      const otlp = await collector();
      const box = await exampleBox(pi, {
        script: ({ text }) => (text.includes("list the bugs") ? SILENT : {}),
        env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url },
        settings,
      });

      const { code, stdout } = await box.example("sdk-host/host.ts");

      expect(code).toBe(0);
      expect(stdout.trim().split("\n").sort()).toEqual([
        "review-7/audit: time, $0",
        "review-7/summary: completed, $0.11",
      ]);
      const review = otlp.spans.find(({ name }) => name === "review");
      const request = (correlationId: string, budgetMs: number, outcome: string) => ({
        traceId: review?.traceId,
        parentSpanId: review?.spanId,
        resource: { "service.name": "review-bot" },
        attributes: {
          "pi.turn_budget.correlation_id": correlationId,
          "pi.turn_budget.budget_ms": expect.toSatisfy((ms) => ms <= budgetMs && ms > budgetMs - 2000),
          "tenant.id": "acme",
          "pi.turn_budget.outcome": outcome,
        },
      });
      const budgetOf = ({ attributes }: (typeof otlp.spans)[number]) =>
        Number(attributes["pi.turn_budget.budget_ms"]);
      expect(otlp.requestSpans().sort((a, b) => budgetOf(a) - budgetOf(b))).toMatchObject([
        request("review-7/audit", 3000, "expired"),
        request("review-7/summary", 60_000, "released"),
      ]);
    },
  );

  test.each<{ when: string; script: Script; budget: string; states: string[]; code: number }>([
    { when: "answers", script: [], budget: "1m", states: ["running", "released"], code: 0 },
    { when: "fails", script: [{ error: "no" }], budget: "1m", states: ["running", "released"], code: 1 },
    { when: "runs out of time", script: [SILENT], budget: "1s", states: ["running", "expired"], code: 124 },
    {
      when: "is killed",
      script: [bash("kill -KILL $PPID")],
      budget: "1m",
      states: ["running", "unknown"],
      code: 1,
    },
    {
      when: "freezes",
      script: [bash("kill -STOP $PPID")],
      budget: "4s",
      states: ["running", "unknown"],
      code: 1,
    },
    { when: "refuses the budget", script: [], budget: "soon", states: ["unarmed"], code: 1 },
  ])("the XState supervisor ends at $states when Pi $when", async ({ script, budget, states, code }) => {
    const box = await exampleBox(pi, { script });

    const exit = await box.example("xstate-supervisor/supervise.ts", ["--budget", budget], {}, "task");

    expect(exit.stderr.match(/(?<=^supervisor: ).*/gm)).toEqual(["starting", ...states]);
    expect(exit.code).toBe(code);
  });

  describe("the RPC supervisor", () => {
    async function supervise(script: Script, budgetMs: string) {
      const box = await exampleBox(pi, { script, env: { PI_TURN_BUDGET_MS: budgetMs } });
      return { box, ...(await box.example("rpc-supervisor/supervise.ts", ["one", "two", "three"])) };
    }

    if (pi.version === "0.73.1") {
      test("stops at once, because this Pi saves receipts but does not announce them", async () => {
        const { box, code, stdout } = await supervise([SILENT], "60000");
        expect({ code, stdout }).toEqual({ code: 1, stdout: "task 1: unarmed\n" });
        expect(box.lifecycle()).toEqual(["armed", "released"]);
      });
    } else {
      test("reads each outcome from the receipts, and carries on after an expiry", async () => {
        const { code, stdout } = await supervise([{ text: "one\u2028line" }, bash("sleep 60")], "4000");
        expect({ code, stdout }).toEqual({
          code: 124,
          stdout: "task 1: released\ntask 2: expired\ntask 3: released\n",
        });
      });

      test("calls the outcome unknown when Pi is killed", async () => {
        const { code, stdout } = await supervise([{}, bash("kill -KILL $PPID")], "60000");
        expect({ code, stdout }).toEqual({ code: 1, stdout: "task 1: released\ntask 2: unknown\n" });
      });
    }

    test("passes on why a prompt was refused", async () => {
      expect(await supervise([], "soon")).toMatchObject({
        code: 1,
        stdout: "task 1: unarmed\n",
        stderr: expect.stringContaining("PI_TURN_BUDGET_MS must be"),
      });
    });
  });
});
