// An agent folder as real runs of 0.1.0 left it, in the project /tmp and with its collector down.
import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseBudgetEvent, RECEIPT_TYPE } from "../../src/index.ts";
import { collector, describeEachPi, rpc, sandbox } from "../support/e2e.ts";
import { NEWEST_PI, ROOT } from "../support/pi.ts";

async function restored(pi, options) {
  const box = await sandbox(pi, options);
  cpSync(join(ROOT, "test/fixtures/released-0.1.0"), box.agentDir, { recursive: true });
  return box;
}

describeEachPi("what 0.1.0 stored", (pi) => {
  test("gives its history, its trigger, its snapshot and its receipts", async () => {
    const box = await restored(pi, { project: "/tmp" });
    const client = rpc(box, ["--session", box.sessionFiles()[0]]);
    for (const command of ["/budget report", "/loops status", "/agent-budget"]) await client.prompt(command);

    expect(client.notices()).toEqual([
      expect.stringMatching(/Requests: 2\n.*Expired: 1 of 2 .*Running at expiry: bash \(1\)/s),
      "trigger_f004db5d  enabled\n  Look into the failed build",
      "Consumed  Limit  ID\n       3     40  searches",
    ]);
    const receipts = box.entries().filter(({ customType }) => customType === RECEIPT_TYPE);
    expect(receipts.map(({ data }) => parseBudgetEvent(data).event.eventType.split(":")[1])).toEqual([
      "armed",
      "released",
      "armed",
      "expired",
    ]);
  });
});

test("the outbox of 0.1.0 arrives, each batch under its own tenant", async () => {
  const otlp = await collector({ port: 24318 });
  const box = await restored(NEWEST_PI, { env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url } });
  const arrived = () =>
    otlp.requestSpans().flatMap(({ attributes }) => attributes["pi.turn_budget.correlation_id"] ?? []);

  await box.run(["-p", "task"]);
  expect(arrived()).toEqual(["no-tenant"]);
  await box.run(["-p", "task"], { OTEL_EXPORTER_OTLP_HEADERS: "X-Scope-OrgID=team-a" });
  expect(arrived()).toEqual(["no-tenant", "tenant-a"]);

  expect(otlp.spans).toHaveLength(7 + 2 * 2);
  expect(otlp.total("pi.turn_budget.requests")).toBe(4);
  expect(readdirSync(join(box.agentDir, "pi-turn-budget/outbox"))).toEqual([]);
});
