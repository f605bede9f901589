import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { answering } from "../support/collector.ts";
import { collector, describeEachPi, rpc, sandbox, sdkHost } from "../support/e2e.ts";
import {
  ASKS_PERMISSION,
  EAGER_COMPACTION,
  extension,
  overflowOnce,
  SHORT_BUDGET,
  SILENT,
} from "../support/fixtures.ts";
import { bash } from "../support/model.ts";

const to = ({ url }) => ({ OTEL_EXPORTER_OTLP_ENDPOINT: url });
const requestIds = (otlp) =>
  otlp.requestSpans().map(({ attributes }) => attributes["pi.turn_budget.request_id"]);

function filesUnder(dir) {
  return readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath ?? entry.path, entry.name));
}
const outboxFiles = (box) => filesUnder(join(box.agentDir, "pi-turn-budget/outbox"));

async function downCollector() {
  const otlp = await collector();
  await otlp.close();
  return otlp;
}

describeEachPi("the exporter", (pi) => {
  test("loads no SDK code and opens no socket without an endpoint, and registers nothing global with one", async () => {
    const spy = extension(`
      const net = process.getBuiltinModule("net");
      const ports = new Set();
      const { connect } = net.Socket.prototype;
      net.Socket.prototype.connect = function (...args) { ports.add(Number(args.flat()[0].port)); return connect.apply(this, args); };
      process.on("exit", () => writeFileSync("spy", JSON.stringify({
        ports: [...ports], global: Object.keys(globalThis[Symbol.for("opentelemetry.js.api.1")] ?? {}) })));`);
    const box = await sandbox(pi, { after: [spy] });
    const spied = () => JSON.parse(readFileSync(join(box.cwd, "spy"), "utf8"));
    const coverage = join(box.root, "coverage");

    await box.run(["-p", "task"], { NODE_V8_COVERAGE: coverage });
    const loaded = filesUnder(coverage).flatMap((file) => JSON.parse(readFileSync(file, "utf8")).result);
    const ours = loaded
      .map(({ url }) => url)
      .filter((url) => url.includes("/dist/") && !url.includes("node_modules"));
    const sources = ours.map((url) => readFileSync(url.startsWith("file:") ? new URL(url) : url, "utf8"));
    expect(sources.some((source) => source.includes("OTEL_SDK_DISABLED"))).toBe(true);
    expect(sources.some((source) => source.includes("opentelemetry.js.api"))).toBe(false);
    expect(spied().ports).toEqual([box.model.port]);

    const otlp = await collector();
    await box.run(["-p", "task"], to(otlp));
    expect(spied()).toEqual({ ports: [box.model.port, otlp.port], global: [] });
  });

  test("sends and stores no content", async () => {
    const otlp = await collector({ misbehave: answering(503) });
    const script = [
      {
        text: "MARK-answer",
        tools: [...bash("echo MARK-output; exit 1 # MARK-argument").tools, { name: "MARK_tool", args: {} }],
      },
      { tools: [{ name: "read", args: { path: "MARK-path" } }] },
      { error: "overloaded MARK-error" },
      bash("sleep 30 # MARK-command"),
    ];
    const env = {
      OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url.replace("//", "//user:MARK-password@"),
      OTEL_EXPORTER_OTLP_HEADERS: "x-key=MARK-header",
    };
    const box = await sandbox(pi, { script, env });

    const { stderr } = await box.run(["--budget", "3s", "-p", "MARK-prompt", "/budget-export"]);

    const stored = [...filesUnder(join(box.agentDir, "pi-turn-budget")), ...filesUnder(join(box.cwd, ".pi"))];
    const bytes = [
      ...otlp.posts.map(({ body }) => body),
      ...stored.map((file) => readFileSync(file) + file.slice(box.root.length)),
    ].join();
    expect(bytes).toContain("execute_tool unknown");
    expect(bytes).toContain("retry_backoff");
    for (const secret of ["MARK", "scripted-key", box.root, process.execPath])
      expect(bytes + stderr).not.toContain(secret);
    expect(otlp.posts[0].headers["x-key"]).toBe("MARK-header");
    for (const file of outboxFiles(box)) expect(statSync(file).mode & 0o077).toBe(0);
  });

  test("shows a wait for the user, and the model's and the tool's attributes", async () => {
    const otlp = await collector();
    const box = await sandbox(pi, { script: [bash("exit 3")], before: [ASKS_PERMISSION], env: to(otlp) });
    const client = rpc(box);
    await client.prompt("task");
    await expect.poll(() => client.uiRequests("confirm")).toHaveLength(1);
    client.write({ type: "extension_ui_response", id: client.uiRequests("confirm")[0].id, confirmed: true });

    await expect
      .poll(() => otlp.spans)
      .toMatchObject([
        {
          name: "chat scripted",
          kind: 3,
          attributes: {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "local",
            "gen_ai.request.model": "scripted",
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.output_tokens": 10,
            "pi.turn_budget.cost_usd": expect.closeTo(0.11),
          },
        },
        { name: "wait_for_user confirm" },
        { name: "execute_tool bash", attributes: { "gen_ai.tool.name": "bash", "error.type": "tool_error" } },
        { name: "chat scripted" },
        { name: "invoke_agent pi", status: { code: 0 } },
      ]);
  });

  test("shows a compaction under its request", async () => {
    const otlp = await collector();
    const box = await sandbox(pi, {
      script: overflowOnce({ text: "summary" }),
      settings: EAGER_COMPACTION,
      env: to(otlp),
    });
    const client = rpc(box);
    await client.prompt("first");
    await box.settled();
    await client.prompt("second");
    await box.settled(2);
    await client.quit();
    expect(otlp.spans.filter(({ name }) => name === "compact scripted")).toMatchObject([
      {
        parentSpanId: otlp.requestSpans().toSorted((a, b) => a.startMs - b.startMs)[1].spanId,
        status: { code: 0 },
      },
    ]);
  });

  test("waits at exit for a collector that is slow but healthy", async () => {
    const otlp = await collector({ misbehave: () => sleep(1000) });
    const box = await sandbox(pi, { env: to(otlp) });
    expect(await box.run(["-p", "task"])).toMatchObject({ code: 0, stderr: "" });
    expect(otlp.requestSpans()).toHaveLength(1);
    expect(outboxFiles(box)).toEqual([]);
  });

  test("names a provider as the conventions do, and a local model without its folder", async () => {
    const otlp = await collector();
    const box = await sandbox(pi, {
      env: to(otlp),
      settings: { defaultProvider: "mistral", defaultModel: "/models/small.gguf" },
    });
    const provider = {
      baseUrl: `${box.model.url}/v1`,
      api: "openai-completions",
      apiKey: "key",
      models: [{ id: "/models/small.gguf" }],
    };
    box.write("agent/models.json", { providers: { mistral: provider } });
    await box.run(["-p", "task"]);
    expect(otlp.spans[0]).toMatchObject({
      name: "chat small.gguf",
      attributes: { "gen_ai.provider.name": "mistral_ai" },
    });
  });

  test("keeps a run through an outage, for its own endpoint alone, with its own resource", async () => {
    const down = await downCollector();
    const box = await sandbox(pi);
    const outage = await box.run(["-p", "task"], { ...to(down), OTEL_SERVICE_NAME: "during-outage" });
    expect(outage).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/^Budget export: .*ECONNREFUSED.*kept.*\n$/),
    });

    const other = await collector();
    await box.run(["-p", "task"], to(other));
    expect(other.requestSpans()).toHaveLength(1);

    const otlp = await collector({ port: down.port });
    await box.run(["-p", "task"], to(otlp));
    const [armed] = box.events();
    expect(otlp.requestSpans().find(({ startMs }) => startMs === Date.parse(armed.startedAt))).toMatchObject({
      resource: { "service.name": "during-outage" },
      attributes: { "pi.turn_budget.request_id": armed.requestId },
    });
    expect(otlp.total("pi.turn_budget.requests")).toBe(2);
    expect(outboxFiles(box)).toEqual([]);
  });

  test("keeps the span of a process killed at its expiry", async () => {
    const otlp = await collector();
    const killer = extension(
      `pi.events.on("pi-turn-budget:expired", () => setImmediate(() => process.kill(process.pid, "SIGKILL")));`,
    );
    const box = await sandbox(pi, { script: [SILENT], after: [killer], env: to(otlp) });
    expect(await box.run(["-p", "task"], SHORT_BUDGET)).toMatchObject({ signal: "SIGKILL" });
    await box.run(["-p", "task"]);
    expect(requestIds(otlp)).toContain(box.events()[0].requestId);
    expect(otlp.total("pi.turn_budget.requests", { "pi.turn_budget.outcome": "expired" })).toBe(1);
  });

  test("gives a process that vanished no request span, and one unknown outcome", async () => {
    const otlp = await collector();
    const box = await sandbox(pi, { script: [SILENT], env: to(otlp) });
    const { child, exited } = box.start(["-p", "task"]);
    await expect.poll(() => otlp.total("pi.turn_budget.armed")).toBe(1);
    child.kill("SIGKILL");
    await exited;
    await box.run(["-p", "task"]);
    expect(requestIds(otlp)).toEqual([box.events()[1].requestId]);
    expect(otlp.total("pi.turn_budget.armed") - otlp.total("pi.turn_budget.requests")).toBe(1);
  });

  test.for([
    ["hangs", () => true],
    ["throttles", answering(429, { "retry-after": "90" })],
  ])("leaves a collector that %s behind, with Pi's exit code and the data kept", async ([, misbehave]) => {
    const otlp = await collector({ misbehave });
    const box = await sandbox(pi, { env: { ...to(otlp), OTEL_EXPORTER_OTLP_TIMEOUT: "600000" } });
    expect(await box.run(["-p", "task"])).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/^Budget export: .*kept.*\n$/),
    });
    expect(outboxFiles(box).filter((file) => file.includes("-traces-"))).toHaveLength(1);
  });

  test("lets an SDK host exit past a hanging collector, however often it reports", async () => {
    const otlp = await collector({ misbehave: () => true });
    const box = await sandbox(pi, { env: { ...to(otlp), OTEL_METRIC_EXPORT_INTERVAL: "100" } });
    expect(await sdkHost(box, `await (await open()).prompt("task");`)).toMatchObject({ code: 0 });
    expect(otlp.posts.map(({ path }) => path)).toContain("/v1/traces");
  });

  test("refuses a setting that cannot work, once, and still enforces the budget", async () => {
    const otlp = await collector();
    const box = await sandbox(pi, {
      script: [SILENT],
      env: { ...SHORT_BUDGET, ...to(otlp), OTEL_EXPORTER_OTLP_PROTOCOL: "thrift" },
    });
    const { code, stderr } = await box.run(["-p", "task", "next"]);
    expect(code).toBe(124);
    expect(stderr.match(/OTEL_EXPORTER_OTLP_PROTOCOL must be http/g)).toHaveLength(1);
    expect(otlp.posts).toEqual([]);
  });

  test("works quietly with a traces-only backend, and says so when asked", async () => {
    const otlp = await collector({
      misbehave: (post, response) => post.path === "/v1/metrics" && answering(404)(post, response),
    });
    const box = await sandbox(pi, { env: to(otlp) });
    const client = rpc(box);
    await client.prompt("task");
    await expect.poll(() => otlp.posts.length > 1 && otlp.spans.length > 0 && outboxFiles(box)).toEqual([]);
    await client.prompt("/budget-export");
    await client.prompt("/budget-export test");

    expect(client.notices()).toEqual([
      expect.stringContaining(
        `Traces: ${otlp.url}/v1/traces (http/protobuf)\n  Spans: 2 sent, 0 waiting, 0 dropped\n  Last result: `,
      ),
      expect.stringMatching(/^Traces: .* answered 200: accepted\.\nMetrics: .* takes no metrics/),
    ]);
    expect(otlp.spans.at(-1).name).toBe("budget-export test");
  });

  test("sends nothing without the headers that a broken settings file holds", async () => {
    const otlp = await collector();
    const box = await sandbox(pi, { env: to(otlp) });
    box.write("agent/pi-turn-budget/settings.json", '{ "export": { "headers": { "x-scope-orgid": "a" }');
    expect(await box.run(["-p", "task"])).toMatchObject({ code: 2 });
    expect(otlp.posts).toEqual([]);
  });

  test("exports from an SDK session by itself, or at a flush", async () => {
    const otlp = await collector();
    const box = await sandbox(pi, { env: to(otlp) });
    const prompt = `const session = await open([ours.turnBudget(), ours.otelExport()], { noExtensions: true });
      await session.prompt("task");`;
    expect(await sdkHost(box, `${prompt} session.dispose();`)).toMatchObject({ code: 0, stderr: "" });
    expect(otlp.requestSpans()).toHaveLength(1);
    await sdkHost(box, `${prompt} await ours.flushTelemetry(); process.exit();`);
    expect(otlp.requestSpans()).toHaveLength(2);
  });
});
