import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { collector, describeEachPi, rpc, sandbox, sdkHost } from "../support/e2e.ts";
import { CALL_CUSTOM, customTool, extension, SHORT_BUDGET, SILENT } from "../support/fixtures.ts";
import { ROOT } from "../support/pi.ts";

const RELOADS = extension(`pi.registerCommand("again", { handler: (_args, ctx) => ctx.reload() });`);

const DEPARTURES = {
  "/new": (client) => client.send({ type: "new_session" }),
  resume: (client, box) => client.send({ type: "switch_session", sessionPath: box.sessionFiles()[0] }),
  async fork(client) {
    const { data } = await client.send({ type: "get_fork_messages" });
    return client.send({ type: "fork", entryId: data.messages[0].entryId });
  },
  reload: (client) => client.prompt("/again"),
};

describeEachPi("in mid-request", (pi) => {
  // 1.11.0 refuses to reload while it runs.
  const departures = Object.keys(DEPARTURES).filter((name) => name !== "reload" || pi.version !== "1.12.0");

  test.for(departures)("%s releases once, and the old deadline spares the new session", async (name) => {
    const otlp = await collector();
    const script = [{}, SILENT, { delayMs: 2000 }];
    const box = await sandbox(pi, {
      script,
      after: [RELOADS],
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url },
    });
    const client = rpc(box);
    await client.prompt("first");
    await box.settled();
    await client.prompt("/budget 2s");
    await client.prompt("second");
    await box.asked(2);
    await DEPARTURES[name](client, box);
    await expect.poll(async () => (await client.send({ type: "get_state" })).data.isStreaming).toBe(false);
    await client.prompt("third");
    await box.settled(3);

    expect(await client.quit()).toMatchObject({ code: 0, stderr: "" });
    expect(client.messages.filter(({ type }) => type === "extension_error")).toEqual([]);
    expect(box.stopReasons()).toEqual(["completed", "shutdown", "completed"]);
    expect(otlp.requestSpans()).toHaveLength(3);
    expect(otlp.total("pi.turn_budget.requests")).toBe(3);
  });

  test("a SIGINT that another extension survives leaves the session usable", async () => {
    const survivor = extension(`process.on("SIGINT", () => {});`);
    const box = await sandbox(pi, { script: [SILENT], after: [survivor] });
    const client = rpc(box);
    await client.prompt("task");
    await box.asked();
    client.child.kill("SIGINT");
    await box.settled();
    await expect
      .poll(async () => (await client.prompt("next")) && box.model.requests.length, { interval: 500 })
      .toBeGreaterThan(1);
    await box.settled(2);
    expect(box.stopReasons().slice(0, 2)).toEqual(["shutdown", "completed"]);
  });

  test("the end of RPC input releases once", async () => {
    const box = await sandbox(pi, { script: [SILENT] });
    const client = rpc(box);
    await client.prompt("task");
    await box.asked();
    expect(await client.quit()).toMatchObject({ code: 0 });
    expect(box.stopReasons()).toEqual(["shutdown"]);
  });

  test.for([
    ["SIGTERM", { code: 143 }],
    ["SIGHUP", { code: 129 }],
    ["SIGINT", { signal: "SIGINT" }],
  ])("%s releases once, and ends Pi as it would have", async ([signal, ending]) => {
    const otlp = await collector();
    const box = await sandbox(pi, { script: [SILENT], env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url } });
    const { child, exited } = box.start(["-p", "task", "never run"]);
    await box.asked();
    child.kill(signal);

    expect(await exited).toMatchObject(ending);
    expect(box.stopReasons()).toEqual(["shutdown"]);
    expect(box.model.requests).toHaveLength(1);
    await box.run(["-p", "delivers what was left"]);
    expect(otlp.requestSpans().map(({ attributes }) => attributes["pi.turn_budget.stop_reason"])).toContain(
      "shutdown",
    );
  });
});

describeEachPi("several copies and sessions", (pi) => {
  test("two copies of the package act as one", async () => {
    const otlp = await collector();
    const box = await sandbox(pi, { env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url } });
    for (const name of ["dist", "package.json"])
      cpSync(join(ROOT, name), join(box.root, "copy", name), { recursive: true });

    const exit = await box.run(["-e", join(box.root, "copy"), "--budget", "1h", "-p", "/budget 30s", "task"]);

    expect(exit).toMatchObject({ code: 0, stderr: "Next turn budget: 30 seconds\n" });
    expect(box.events().map(({ budgetMs }) => budgetMs)).toEqual([30_000, 30_000]);
    expect(otlp.requestSpans()).toHaveLength(1);
  });

  test("SDK sessions have their own budgets, even on one bus, and leave the process alone", async () => {
    const box = await sandbox(pi, {
      script: ({ text }) => (text.includes("slow-task") ? SILENT : { delayMs: 2000 }),
    });
    const exit = await sdkHost(
      box,
      `const eventBus = pi.createEventBus();
      const ends = [];
      for (const type of ["released", "expired"]) eventBus.on("pi-turn-budget:" + type, (e) => ends.push(e.correlationId + " " + type));
      const [slow, quick] = await Promise.all([
        open([ours.turnBudget({ budgetMs: 1500, correlationId: "slow" })], { eventBus, noExtensions: true }),
        open([ours.turnBudget({ correlationId: "quick" })], { eventBus, noExtensions: true }),
      ]);
      await Promise.all([slow.prompt("slow-task"), quick.prompt("task")]);
      process.on("exit", () => console.log(ends.join()));`,
    );
    expect(exit).toMatchObject({ code: 0, stdout: "slow expired,quick released\n" });
  });

  test("a host's options win over an installed copy", async () => {
    const box = await sandbox(pi);
    await sdkHost(box, `await (await open([ours.turnBudget({ budgetMs: 45_000 })])).prompt("task");`);
    expect(box.events().map(({ budgetMs }) => budgetMs)).toEqual([45_000, 45_000]);
  });

  test("a stuck tool never ends an SDK host", async () => {
    const box = await sandbox(pi, {
      script: [CALL_CUSTOM],
      after: [customTool("await sleep(4000)")],
      env: SHORT_BUDGET,
    });
    const exit = await sdkHost(box, `await (await open()).prompt("task"); console.log("still here");`);
    expect(exit).toMatchObject({ code: 0, stdout: "still here\n" });
    expect(box.lifecycle()).toEqual(["armed", "expired"]);
    expect(box.model.requests).toHaveLength(1);
  });

  test("a session disposed of in mid-request does not hold its host, or keep its variables", async () => {
    const box = await sandbox(pi, { script: [{ delayMs: 1500 }] });
    const exit = await sdkHost(
      box,
      `const session = await open();
      session.subscribe(({ type }) => type === "turn_start" && setTimeout(() => session.dispose(), 200));
      await session.prompt("task");
      process.on("exit", () => console.log(process.env.PI_TURN_BUDGET_DEADLINE, process.env.TRACEPARENT));`,
      { OTEL_EXPORTER_OTLP_ENDPOINT: (await collector()).url },
    );
    expect(exit).toMatchObject({ code: 0, stdout: "undefined undefined\n" });
  });

  test("a sub-agent's session inside the CLI does not set its exit code", async () => {
    const box = await sandbox(pi, { script: [CALL_CUSTOM, SILENT] });
    const subAgent = customTool(`
      const sdk = await import(${JSON.stringify(pi.sdk)});
      const { turnBudget } = await import(${JSON.stringify(join(ROOT, "dist/pi.js"))});
      const place = { cwd: process.cwd(), agentDir: process.env.PI_CODING_AGENT_DIR };
      const resourceLoader = new sdk.DefaultResourceLoader({ ...place, noExtensions: true, extensionFactories: [turnBudget({ budgetMs: 1500 })] });
      await resourceLoader.reload();
      const { session } = await sdk.createAgentSession({ ...place, resourceLoader });
      await session.bindExtensions({});
      await session.prompt("inner")`);
    box.write("sub/package.json", { type: "module" });

    const exit = await box.run(["-e", box.write("sub/index.js", subAgent), "-p", "task"]);

    expect(exit).toMatchObject({
      code: 0,
      stdout: "Done.\n",
      stderr: expect.stringContaining("1500ms expired"),
    });
    expect(box.stopReasons()).toEqual(["completed"]);
  });
});
