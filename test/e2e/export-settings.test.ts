import { statSync } from "node:fs";
import { createServer, request } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { grpcCollector } from "../exporter/grpc-collector.ts";
import { answering } from "../support/collector.ts";
import { collector, describeEachPi, sandbox } from "../support/e2e.ts";
import { bash } from "../support/model.ts";
import { listenOnLoopback } from "../support/servers.ts";

const SETTINGS = "agent/pi-turn-budget/settings.json";

/** Puts a gateway before the sandbox's model, and gives the `traceparent` of each request through it. */
async function watchModel(box) {
  const seen = [];
  const gateway = await listenOnLoopback(
    createServer((incoming, response) => {
      const { method, headers, url } = incoming;
      seen.push(headers.traceparent);
      const relay = (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers));
      incoming.pipe(request(box.model.url + url, { method, headers }, relay));
    }),
  );
  onTestFinished(gateway.close);
  const local = {
    baseUrl: `${gateway.url}/v1`,
    api: "openai-completions",
    apiKey: "key",
    models: [{ id: "scripted" }],
  };
  box.write("agent/models.json", { providers: { local } });
  return seen;
}

describeEachPi("export settings", (pi) => {
  test("come from the user's file, which becomes private, and its token reaches no command", async () => {
    const otlp = await grpcCollector();
    const box = await sandbox(pi, { script: [bash("env")] });
    const file = box.write(SETTINGS, {
      export: { endpoint: otlp.url, protocol: "grpc", headers: { "X-Key": "MARK" } },
    });
    expect(await box.run(["-p", "task"])).toMatchObject({ code: 0, stderr: "" });
    expect([otlp.spans.length, otlp.calls[0]["x-key"], statSync(file).mode & 0o777]).toEqual([
      4,
      "MARK",
      0o600,
    ]);
    expect(box.model.requests[1].text).toMatch(/PI_OFFLINE/);
    expect(box.model.requests[1].text).not.toContain("MARK");
  });

  test("never come from a project's file", async () => {
    const otlp = await collector();
    const box = await sandbox(pi);
    box.write("project/.pi/turn-budget.json", { export: { endpoint: otlp.url } });
    await box.run(["-p", "task"]);
    expect(otlp.posts).toEqual([]);
  });

  test("that were wrong leave data that is announced, counted and sent on request", async () => {
    const otlp = await collector({
      misbehave: (post, response) => post.path.startsWith("/typo") && answering(404)(post, response),
    });
    const box = await sandbox(pi);
    box.write(SETTINGS, { export: { endpoint: `${otlp.url}/typo` } });
    expect((await box.run(["-p", "task"])).stderr).toMatch(
      /404\. Check export\.endpoint in settings\.json\. The data is kept/,
    );

    box.write(SETTINGS, { export: { endpoint: otlp.url } });
    const { stderr } = await box.run(["-p", "task", "/budget-export"]);
    expect(stderr).toMatch(/holds 2 spans and 1 metric report .*\/budget-export resend/);
    expect(stderr).toContain("Stored under other settings: 2.");
    expect(otlp.requestSpans()).toHaveLength(1);

    expect((await box.run(["-p", "/budget-export resend"])).stderr).toMatch(
      /^Traces: .*\n {2}Spans: 2 sent, 0 waiting, 0 dropped\n {2}Last/,
    );
    expect([otlp.requestSpans().length, otlp.total("pi.turn_budget.requests")]).toEqual([2, 2]);
  });

  test("give the model a traceparent only when they ask for it", async () => {
    const otlp = await collector();
    const box = await sandbox(pi, { script: [{}, bash("true")] });
    const seen = await watchModel(box);
    for (const propagateToModel of [undefined, true]) {
      otlp.spans.length = 0;
      box.write(SETTINGS, { export: { endpoint: otlp.url, propagateToModel } });
      await box.run(["-p", "task"]);
    }
    const calls = otlp.spans.filter(({ name }) => name === "chat scripted");
    // 0.73.1 has no hook for headers.
    const expected = calls.map(({ traceId, spanId }) =>
      pi.version === "0.73.1" ? undefined : `00-${traceId}-${spanId}-01`,
    );
    expect([calls.length, seen]).toEqual([2, [undefined, ...expected]]);
  });

  test("that fail end no request, even where the notice cannot be written", async () => {
    const otlp = await collector({ misbehave: answering(401) });
    const box = await sandbox(pi, {
      script: [bash("sleep 1")],
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url },
    });
    const { child, exited } = box.start(["-p", "task"]);
    child.stderr.destroy();
    expect(await exited).toMatchObject({ code: 0, stdout: "Done.\n" });
  });

  test("see one trace through a collector's passing 503", async () => {
    const refused = new Set();
    const otlp = await collector({
      misbehave: (post, response) =>
        post.body.includes("invoke_agent") &&
        refused.size === 0 &&
        refused.add(post) &&
        answering(503)(post, response),
    });
    const box = await sandbox(pi, { env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url } });
    expect(await box.run(["-p", "task"])).toMatchObject({ code: 0, stderr: "" });
    expect([refused.size, otlp.requestSpans().length]).toEqual([1, 1]);
  });
});
