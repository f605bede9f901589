// Twenty `pi -p` processes, five of which expire, sending straight to Jaeger and Prometheus.
import { hostname } from "node:os";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { createSandbox, NEWEST_PI, type Sandbox } from "../support/pi.ts";
import { outline, tagsOf } from "./support/jaeger.ts";
import { type Stack, startStack } from "./support/stack.ts";
import { obey, sessionCost } from "./support/tasks.ts";

const BUILDS = Array.from({ length: 20 }, (_, index) => ({ id: `build-${index}`, expires: index % 4 === 3 }));

const closers: (() => Promise<void>)[] = [];
let stack: Stack;
let box: Sandbox;

beforeAll(async () => {
  stack = await startStack((close) => closers.unshift(close));
  box = await stack.keep(
    createSandbox(NEWEST_PI, { script: obey, env: { ...stack.env, PI_TURN_BUDGET_ATTRIBUTION: "host" } }),
  );
  for (const { id, expires } of BUILDS) {
    const args = expires ? ["--budget", "3s", "-p", "task-hang"] : ["-p", "task-work"];
    const { code } = await box.run(args, { PI_TURN_BUDGET_CORRELATION_ID: id });
    expect(code).toBe(expires ? 124 : 0);
  }
  await vi.waitFor(
    async () => expect(await stack.prometheus.stops()).toEqual({ completed: 15, time: 5 }),
    20_000,
  );
});

afterAll(async () => {
  for (const close of closers) await close();
});

describe("Jaeger", () => {
  test("returns twenty traces", async () => {
    await expect.poll(() => stack.jaeger.search()).toHaveLength(20);
  });

  test("finds the five expired ones by tag", async () => {
    const wanted = { "pi.turn_budget.outcome": "expired", "pi.turn_budget.nested": "false" };
    const builds = async () =>
      (await stack.jaeger.search(wanted))
        .map(({ spans }) => spans.map((span) => tagsOf(span)["pi.turn_budget.correlation_id"]).find(Boolean))
        .sort();
    await expect.poll(builds).toEqual(BUILDS.flatMap(({ id, expires }) => (expires ? [id] : [])).sort());
  });

  test("finds a build by its correlation ID, with the steps under the request", async () => {
    const traces = await stack.jaeger.search({ "pi.turn_budget.correlation_id": "build-3" });
    expect(traces.map((trace) => outline(trace))).toEqual([
      ["invoke_agent pi", "  chat scripted", "  execute_tool bash"],
    ]);
  });
});

describe("Prometheus", () => {
  test("evaluates the shipped rules to exactly 25%, where increase() sees nothing", async () => {
    const { values, rules } = stack.prometheus;
    await expect.poll(() => values("job:pi_turn_budget_expired:ratio1h")).toEqual([0.25]);
    expect(await values("job:pi_turn_budget_unknown:count1h")).toEqual([0]);
    expect((await rules()).filter(({ health }) => health !== "ok")).toEqual([]);

    expect(await values("increase(pi_turn_budget_requests_total[1h]) > 0")).toEqual([]);
  });

  test("gives the dashboard 25% of 20 requests", async () => {
    expect(await stack.prometheus.panel("Expiry rate")).toEqual([0.25]);
    expect(await stack.prometheus.panel("Requests")).toEqual([20]);
  });

  test("has the cost that Pi's sessions have", async () => {
    expect(sessionCost(box)).toBeCloseTo(15 * 0.22 + 5 * 0.11);
    const exactly = [expect.closeTo(sessionCost(box), 6)];
    await expect.poll(() => stack.prometheus.values("job:pi_turn_budget_cost:increase1h")).toEqual(exactly);
    expect(await stack.prometheus.panel("Cost")).toEqual(exactly);
  });

  test("holds at most the 35 series for a process that the docs give as its price", async () => {
    const counts = await stack.prometheus.values('count by (instance) ({__name__=~"pi_turn_budget_.+"})');
    expect(counts).toHaveLength(20);
    expect(Math.max(...counts)).toBeLessThanOrEqual(35);
  });
});

test("Alertmanager delivers the expiry alert to a webhook, and no other", async () => {
  const { notified } = stack.alertmanager;
  await expect.poll(() => notified).not.toEqual([]);
  for (const alert of notified) {
    expect(alert).toMatchObject({
      status: "firing",
      labels: { alertname: "PiExpiryRateHigh", job: "pi" },
      annotations: {
        summary: expect.stringMatching(/^[\d.]+% of recent pi requests expired or were wrapped up\. Hosts: /),
      },
    });
    expect(alert.annotations.summary.split("Hosts: ")[1]).toBe(`${hostname()}.`);
  }
});
