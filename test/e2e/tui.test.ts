import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { collector, describeEachPi, SKIP_TUI, sandbox, tui } from "../support/e2e.ts";
import {
  ASKS_PERMISSION,
  CALL_CUSTOM,
  customTool,
  EAGER_COMPACTION,
  extension,
  overflowOnce,
  SHORT_BUDGET,
  SILENT,
} from "../support/fixtures.ts";
import { bash } from "../support/model.ts";

const BACKS_OFF = { script: [{ error: "overloaded" }], settings: { retry: { baseDelayMs: 3000 } } };

describeEachPi("the TUI", (pi) => {
  const tuiTest = test.skipIf(SKIP_TUI);

  tuiTest("counts down, changes colour, explains the expiry, keeps queued text and goes on", async () => {
    const box = await sandbox(pi, { script: [bash("sleep 30")] });
    const terminal = await tui(box);
    const colour = () => terminal.screen("-e").match(/([\d;]+)mBudget: /)?.[1];
    terminal.submit("/budget 5s --tool-calls 9");
    await terminal.shows("Next turn budget: 5 seconds, 9 tool calls");
    terminal.submit("task");
    await terminal.shows(/Budget: \ds · 8 tool calls left/);
    const calm = colour();
    terminal.submit("queued-text");
    await expect.poll(() => colour() ?? calm).not.toBe(calm);

    await terminal.shows(/Turn budget of 5s expired\.[\s\S]*Running at the deadline: tool bash/);
    await box.settled();
    await expect.poll(terminal.screen).not.toContain("Budget: ");
    expect(terminal.screen()).toContain("queued-text");
    expect(box.model.requests).toHaveLength(1);

    terminal.submit(" next");
    await box.settled(2);
    expect(box.stopReasons()).toEqual(["time", "completed"]);
  });

  tuiTest("completes arguments", async () => {
    const terminal = await tui(await sandbox(pi));
    terminal.type("/budget 45");
    await terminal.shows(/45s[\s\S]*45m[\s\S]*45h/);
  });

  tuiTest("lets no retry out after expiry in a backoff", async () => {
    const box = await sandbox(pi, { ...BACKS_OFF, env: SHORT_BUDGET });
    (await tui(box)).submit("task");
    await box.settled();
    expect(box.lifecycle()).toEqual(["armed", "expired"]);
    expect(box.model.requests).toHaveLength(1);
  });

  tuiTest.for([
    ["a model call", { script: [SILENT] }, "Budget: "],
    ["a backoff", { ...BACKS_OFF, settings: { retry: { baseDelayMs: 30_000 } } }, "Retrying"],
  ])("calls Escape in %s aborted", async ([, options, sign]) => {
    const box = await sandbox(pi, options);
    const terminal = await tui(box);
    terminal.submit("task");
    await box.asked();
    await terminal.shows(sign);
    await sleep(200);
    terminal.keys("Escape");
    await box.settled();
    expect(box.stopReasons()).toEqual(["aborted"]);
  });

  tuiTest("dismisses a dialog at a deadline that no pause moves", async () => {
    const setsDeadline = extension(
      `pi.on("input", () => { process.env.PI_TURN_BUDGET_DEADLINE = Date.now() + 2000; });`,
    );
    const box = await sandbox(pi, { script: [bash("touch ran")], before: [setsDeadline, ASKS_PERMISSION] });
    const terminal = await tui(box);
    terminal.submit("task");
    await box.settled();
    await terminal.shows("dialog confirm");
    expect(terminal.screen()).not.toContain("Allow?");
    expect(box.exists("ran")).toBe(false);
  });

  tuiTest("tells at quit of data that a hanging collector did not take", async () => {
    const otlp = await collector({ misbehave: () => true });
    const box = await sandbox(pi, { env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url } });
    const terminal = await tui(box);
    terminal.submit("task");
    await box.settled();
    terminal.submit("/quit");
    await terminal.ended();
    expect(terminal.screen("-S", "-")).toMatch(/Budget export: .* did not answer in time/);
  });

  tuiTest("names what is stuck, and holds a prompt until that ends", async () => {
    const box = await sandbox(pi, {
      script: [CALL_CUSTOM],
      after: [customTool(`while (!existsSync("go")) await sleep(50)`)],
      env: SHORT_BUDGET,
    });
    const terminal = await tui(box);
    terminal.submit("task");
    await terminal.shows(/still waiting for tool custom/);
    terminal.submit("smaller-step");
    await terminal.shows("kept but not run");
    box.write("project/go", "");
    await box.settled();
    expect(box.model.requests).toHaveLength(1);

    terminal.keys("Enter");
    await box.settled(2);
    expect(box.model.requests[1].text.match(/smaller-step/g)).toHaveLength(1);
  });

  tuiTest("does not run what was typed during a compaction that expired", async () => {
    const box = await sandbox(pi, {
      script: overflowOnce({ hang: "streaming" }),
      settings: EAGER_COMPACTION,
    });
    const terminal = await tui(box, ["--budget", "3s"]);
    terminal.submit("first");
    await box.settled();
    terminal.submit("second");
    await box.asked(3);
    terminal.submit("queued-text");
    await box.settled(2);
    await sleep(500);
    expect(box.lifecycle()).toEqual(["armed", "released", "armed", "expired"]);
    expect(terminal.screen()).toContain("queued-text");
  });

  tuiTest.for(["SIGTERM", "SIGHUP", "SIGINT", "/quit"])("releases on %s", async (ending) => {
    const box = await sandbox(pi, { script: [SILENT] });
    const terminal = await tui(box);
    terminal.submit("task");
    await box.asked();
    if (ending === "/quit") terminal.submit(ending);
    else process.kill(terminal.pid, ending);
    await terminal.ended();
    expect(box.stopReasons()).toEqual(["shutdown"]);
  });
});
