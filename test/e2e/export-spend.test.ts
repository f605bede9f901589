import { execFileSync } from "node:child_process";
import { hostname } from "node:os";
import { expect, test } from "vitest";
import { collector, describeEachPi, sandbox } from "../support/e2e.ts";
import { extension, SILENT } from "../support/fixtures.ts";
import { bash } from "../support/model.ts";

const to = ({ url }) => ({ OTEL_EXPORTER_OTLP_ENDPOINT: url });

describeEachPi("who spent what", (pi) => {
  test("a child Pi's dollars are counted once, and it hangs under its tool call", async () => {
    const otlp = await collector();
    const script = [
      bash(`"${process.execPath}" "${pi.cli}" -p child </dev/null`),
      { usage: { input: 900, output: 100 } },
    ];
    const box = await sandbox(pi, { script, env: to(otlp) });
    await box.run(["-p", "task"]);

    const spanCost = otlp.spans.reduce(
      (sum, { attributes }) => sum + (attributes["gen_ai.usage.cost"] ?? 0),
      0,
    );
    expect([otlp.total("pi.turn_budget.cost", { "gen_ai.request.model": "scripted" }), spanCost]).toEqual([
      expect.closeTo(1.22),
      expect.closeTo(1.22),
    ]);
    expect(otlp.total("pi.turn_budget.tokens", { "pi.turn_budget.token_type": "input" })).toBe(1100);

    const [parent, child] = otlp.requestSpans().toSorted((a, b) => a.startMs - b.startMs);
    expect(child.parentSpanId).toBe(otlp.spans.find(({ name }) => name === "execute_tool bash").spanId);
    const outermostMs = (labels) =>
      1000 * otlp.total("pi.turn_budget.time", { "pi.turn_budget.nested": false, ...labels });
    expect(outermostMs()).toBeCloseTo(parent.attributes["pi.turn_budget.elapsed_ms"]);
    expect(outermostMs({ "gen_ai.tool.name": "bash" })).toBeCloseTo(
      parent.attributes["pi.turn_budget.tool_ms"],
    );
  });

  test("a refused request is counted as that alone", async () => {
    const otlp = await collector();
    const box = await sandbox(pi, { env: { ...to(otlp), PI_TURN_BUDGET_SESSION_USD: "0.05" } });
    await box.run(["-p", "first", "second"]);
    expect(otlp.total("pi.turn_budget.refused", { "pi.turn_budget.limit": "usd" })).toBe(1);
    await box.run(["--budget", "soon", "-p", "third"]);
    expect(otlp.total("pi.turn_budget.refused", { "pi.turn_budget.limit": "invalid" })).toBe(1);
    expect([otlp.total("pi.turn_budget.armed"), otlp.requestSpans().length]).toEqual([1, 1]);
  });

  test("a request that ends by a crash is counted as its span says", async () => {
    const otlp = await collector();
    const crasher = extension(
      `pi.on("tool_call", () => void setTimeout(() => { throw new Error("crash"); }, 300));`,
    );
    const box = await sandbox(pi, { script: [bash("sleep 2")], after: [crasher], env: to(otlp) });
    expect(await box.run(["-p", "task"])).toMatchObject({ code: 1 });
    await box.run(["-p", "task"]);

    const reasons = otlp.requestSpans().map(({ attributes }) => attributes["pi.turn_budget.stop_reason"]);
    expect(reasons.toSorted()).toEqual(["completed", "shutdown"]);
    expect(otlp.total("pi.turn_budget.requests", { "pi.turn_budget.stop_reason": "shutdown" })).toBe(1);
    expect(otlp.total("pi.turn_budget.armed")).toBe(2);
  });

  test("a killed request is found by its steps, and its spend is counted", async () => {
    const otlp = await collector();
    const env = { ...to(otlp), PI_TURN_BUDGET_CORRELATION_ID: "build-42" };
    const box = await sandbox(pi, { script: [bash("true"), SILENT], env });
    const { child, exited } = box.start(["-p", "task"]);
    await expect
      .poll(() => [otlp.spans.length, otlp.total("pi.turn_budget.cost")])
      .toEqual([2, expect.closeTo(0.11)]);
    child.kill("SIGKILL");
    await exited;
    const attributes = {
      "pi.turn_budget.request_id": box.events()[0].requestId,
      "pi.turn_budget.correlation_id": "build-42",
    };
    expect(otlp.spans).toMatchObject([
      { name: "chat scripted", attributes },
      { name: "execute_tool bash", attributes },
    ]);
  });

  test("attribution names the repository, and nothing else of its remote", async () => {
    const otlp = await collector();
    const env = {
      ...to(otlp),
      PI_TURN_BUDGET_ATTRIBUTION: "repo,user,host,ci",
      GITHUB_RUN_ID: "7",
      GITHUB_ACTOR: "login",
    };
    const box = await sandbox(pi, { env });
    for (const args of [["init"], ["remote", "add", "origin", "https://MARK:MARK@MARK.test/MARK/shop.git"]])
      execFileSync("git", args, { cwd: box.cwd, stdio: "pipe" });
    // With no PATH, no git can have run.
    expect(await box.run(["-p", "task"], { PATH: "" })).toMatchObject({ code: 0, stderr: "" });

    const resource = {
      "vcs.repository.name": "shop",
      "user.name": "login",
      "host.name": hostname(),
      "cicd.pipeline.run.id": "7",
    };
    expect([otlp.spans[0], otlp.points[0]]).toMatchObject([{ resource }, { resource }]);
    expect(otlp.posts.map(({ body }) => body).join()).not.toContain("MARK");
  });
});
