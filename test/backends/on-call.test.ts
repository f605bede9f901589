// A bad hour in the repository `api`, beside a good one in `web`: what the pager and the dashboard say.
import { parser } from "@grafana/lezer-traceql";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { parse } from "yaml";
import { createSandbox, type Env, NEWEST_PI } from "../support/pi.ts";
import { PANELS, PROMQL, shipped, TRACEQL, withPicks } from "./support/shipped.ts";
import { copy, deliver, from, lasting, metricsOf, type Report, record } from "./support/simulate.ts";
import { type Stack, startStack } from "./support/stack.ts";
import { obey, REFUSED, runPaidTool } from "./support/tasks.ts";

const API = { "vcs.repository.name": "api", "host.name": "runner-1", "user.name": "ci" };
const WEB = { "vcs.repository.name": "web", "host.name": "runner-2", "user.name": "ci" };

const closers: (() => Promise<void>)[] = [];
let stack: Stack;
let sent = "";

beforeAll(async () => {
  stack = await startStack((close) => closers.unshift(close));
  const box = await stack.keep(createSandbox(NEWEST_PI, { script: obey }));
  const run = (args: string[], env?: Env) => record((exporting) => box.run(args, { ...exporting, ...env }));
  const completed = await run(["-p", "task-work"], { PI_TURN_BUDGET_CORRELATION_ID: "build-1" });
  const expired = await run(["--budget", "3s", "-p", "task-hang"]);
  const hour: [number, typeof API, Report[]][] = [
    [10, WEB, lasting(310, 600, completed)],
    [24, API, lasting(590, 600, completed)],
    [1, API, await record((env) => runPaidTool(box, env))],
    [12, API, expired],
    [5, API, await run(["--budget", "10s", "--wrap-up", "20%", "-p", "task-hang"])],
    [35, API, await run(["-p", "task-fail"])],
    [35, API, await run(["-p", "task-splurge"], { PI_TURN_BUDGET_USD: "1" })],
    [16, API, await run(["-p", "task-work"], REFUSED)],
    // Only the report that says the request was armed.
    [1, API, metricsOf(expired).slice(0, 1)],
  ];

  // Each process's last report alone, so that none looks vanished while the rest are on their way.
  const reports = hour.flatMap(([count, origin, kind]) =>
    Array.from({ length: count }, () =>
      from(origin, copy(metricsOf(kind).slice(-1), Date.now() - 600_000)),
    ).flat(),
  );
  sent = hour
    .flatMap(([, origin, kind]) => from(origin, kind))
    .map(({ body }) => body)
    .join();
  await deliver(stack.prometheus.otlp, reports);
  const stops = { completed: 35, time: 12, wrap_up: 5, error: 35, usd: 35 };
  await vi.waitFor(async () => expect(await stack.prometheus.stops()).toEqual(stops), 30_000);
});

afterAll(async () => {
  for (const close of closers) await close();
});

const panelAt = (url: string) =>
  PANELS.find(({ id }) => `${id}` === new URL(url).searchParams.get("viewPanel"));

describe("the pager", () => {
  const PAGES = [
    ["PiExpiryRateHigh", "expired or were wrapped up.", "Expired or wrapped up"],
    ["PiRequestsFailing", "requests failed.", "Failed"],
    ["PiSpendLimitsReached", "stopped by a spend limit.", "Stopped by a spend limit"],
    ["PiRequestsRefused", "were refused.", "Requests and their cost"],
    ["PiSpendHigh", "pi spent $", "Requests and their cost"],
    ["PiBudgetNearlyUsed", "over 90% of their budget.", "Released after 90% of the budget"],
    ["PiRequestsVanished", "reported no outcome.", "Steps of requests that have not ended"],
  ];

  test("has no alert that is not tested here", () => {
    const { rules } = parse(shipped("alerts.yaml")).groups[0];
    expect(rules.map(({ alert }) => alert)).toEqual(PAGES.map(([name]) => name));
  });

  test.each(PAGES)(
    "gets %s, with who is to blame, its runbook entry and its traces",
    async (name, says, table) => {
      const page = () => stack.alertmanager.notified.find(({ labels }) => labels.alertname === name);
      await expect.poll(page).toBeDefined();
      const { labels, annotations } = page();

      expect(Object.keys(labels)).toEqual(["alertname", "job", "severity"]);
      expect(annotations.summary).toContain(says);
      expect(annotations.summary).toMatch(
        name === "PiSpendHigh"
          ? /\. Repositories: api, web\. Hosts: runner-1, runner-2\.$/
          : /\. Repositories: api\. Hosts: runner-1\.$/,
      );
      expect(panelAt(annotations.runbook_url)).toMatchObject({ type: "text", title: name });
      expect(panelAt(annotations.traces_url)).toMatchObject({ type: "table", title: table });
      expect(annotations.traces_url).toMatch(/^http:\/\/localhost:3000\/d\/pi-turn-budget\?.*&var-job=pi$/);
    },
  );
});

test("Prometheus's own translation gives every name that the rules, alerts and panels use", async () => {
  const queries = [
    ...(await stack.prometheus.rules()).map(({ query }) => query),
    ...PROMQL.map(({ text }) => text),
  ];
  const names = new Set(queries.join().match(/(job:)?pi_turn_budget_[\w:]+|gen_ai_\w+|\w+_name\b/g));
  const stored = await stack.prometheus.series('{job="pi"}');
  const known = new Set(stored.flatMap((labels) => [labels.__name__, ...Object.keys(labels)]));

  expect(names.size).toBeGreaterThan(25);
  // counting.test.ts covers the one label that only a fixed instance ID brings.
  expect([...names].filter((name) => !known.has(name))).toEqual(["pi_turn_budget_process"]);
});

describe("the dashboard", () => {
  test.each(PROMQL)("has figures for $title: $refId, and obeys each picker", async ({ text }) => {
    const shown = (picks = {}) => stack.prometheus.values(withPicks(text, picks));
    await expect.poll(async () => Math.max(...(await shown()))).toBeGreaterThan(0);
    expect((await shown()).filter((value) => !Number.isFinite(value))).toEqual([]);
    expect(await shown({ job: "pi", repository: "api", host: "runner-1" })).not.toEqual([]);
    for (const picker of ["job", "repository", "host"])
      expect(await shown({ [picker]: "other" })).toEqual([]);
  });

  test("totals cover the picked time range", async () => {
    expect(await stack.prometheus.panel("Requests", { __range: "7d" })).toEqual([122]);
    expect(await stack.prometheus.panel("Requests", { __range: "5m" })).toEqual([]);
  });

  test("says which repository, model and tool took the money and the time", async () => {
    const { bars, panel } = stack.prometheus;
    const [cost] = await panel("Cost");
    expect(await bars("Cost by repository")).toEqual({
      api: expect.closeTo(cost - 2.2),
      web: expect.closeTo(2.2),
    });
    expect(await bars("Cost by model")).toEqual({ scripted: expect.closeTo(cost - 0.5) });
    expect(await bars("Cost by tool")).toEqual({ search: 0.5 });
    expect(await bars("Time by tool")).toEqual({ bash: expect.any(Number), search: expect.any(Number) });
  });

  test("shows 310 s of 600 s where every request took that", async () => {
    const { panel } = stack.prometheus;
    expect(await panel("90th percentile, by process", { repository: "web" })).toEqual([310]);
    await expect
      .poll(() => panel("Duration against budget", { repository: "web" }))
      .toEqual([310, expect.closeTo(600)]);
  });

  test.each(TRACEQL)(
    "finds the traces of $title in valid TraceQL, by what is sent and picked",
    ({ text }) => {
      const strict = parser.configure({ strict: true });
      const traceQl = withPicks(text, { service: "one|two", repository: "three", host: "four" });

      expect(() => strict.parse(traceQl)).not.toThrow();
      expect(() => strict.parse(traceQl.replace("{", ""))).toThrow();
      expect(traceQl).toMatch(/service.name =~ "one\|two".*repository.name =~ "three".*host.name =~ "four"/);
      for (const attribute of traceQl.match(/(?<=\b(span|resource)\.)[\w.]+/g))
        expect(sent.includes(`"key":"${attribute}"`), attribute).toBe(true);
    },
  );
});
