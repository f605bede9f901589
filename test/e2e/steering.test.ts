import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { collector, describeEachPi, rpc, SKIP_TUI, sandbox, sdkHost, tui } from "../support/e2e.ts";
import {
  ASKS_PERMISSION,
  CALL_CUSTOM,
  customTool,
  extension,
  SHORT_BUDGET,
  SILENT,
} from "../support/fixtures.ts";
import { bash } from "../support/model.ts";

const UNTIL_GO = bash("until [ -e go ]; do sleep 0.05; done");
const HIDES_FOOTER = extension(`pi.on("session_start", (_event, ctx) =>
  ctx.ui.setFooter(() => ({ render: () => ["own footer"], invalidate() {} })));`);
const OPEN_PANEL = `void ctx.ui.custom(() => ({ render: () => ["a panel"], invalidate() {} }))`;
const PANEL_COMMAND = extension(
  `pi.registerCommand("panel", { handler: async (_args, ctx) => ${OPEN_PANEL} });`,
);

describeEachPi("steering", (pi) => {
  const tuiTest = test.skipIf(SKIP_TUI);

  test("/budget +1m over RPC moves the deadline of the same request, and /budget shows it", async () => {
    const otlp = await collector();
    const box = await sandbox(pi, { script: [UNTIL_GO], env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url } });
    const client = rpc(box, ["--budget", "3s"]);
    await client.prompt("/budget +1m");
    await client.prompt("task");
    await client.prompt("/budget +1m");
    await sleep(3100);
    await client.prompt("/budget");
    await client.prompt("/budget 5s another");
    box.write("project/go", "");
    await box.settled();
    await client.prompt("/budget last");

    expect(client.notices()).toEqual([
      "No request is running. For the next one, type: /budget 1m",
      expect.stringMatching(/^Added 1m: 1m 0\ds left\.$/),
      expect.stringMatching(
        /Effective next turn: 3s\nFrom --budget: 3s\nThis request: .* left\nRunning: bash until /,
      ),
      expect.stringContaining("still under way, so the prompt was not sent"),
      expect.stringMatching(/^✓ Done: [\d.]+s of 63s · \$0\.22 · extended by 1m\n/),
    ]);
    expect(box.records("extended")).toMatchObject([{ byMs: 60_000, budgetMs: 63_000 }]);
    const [{ requestId }] = box.events();
    expect(box.events()).toMatchObject([{ budgetMs: 3000 }, { requestId, budgetMs: 63_000 }]);
    await expect.poll(() => otlp.requestSpans()[0]?.attributes["pi.turn_budget.extended_ms"]).toBe(60_000);
  });

  test("a deadline around the request holds", async () => {
    const box = await sandbox(pi, { script: [SILENT] });
    const client = rpc(box, ["--budget", "1m"], { PI_TURN_BUDGET_DEADLINE: String(Date.now() + 590_000) });
    await client.prompt("task");
    await box.asked();
    await client.prompt("/budget +1h");
    expect(client.notices()).toEqual([
      expect.stringMatching(/^Added 8m \d\ds, as the deadline around this request/),
    ]);
  });

  test("a host's ceiling holds", async () => {
    const box = await sandbox(pi, { script: [SILENT], bare: true });
    const { stderr } = await sdkHost(
      box,
      `const session = await open([ours.turnBudget({ budgetMs: 2000 })]);
      session.subscribe(({ type }) => type === "turn_start" && session.prompt("/budget +1m"));
      await session.prompt("task");`,
    );
    expect(stderr).toMatch(/Added no time, as the host's ceiling allows no more.*budget of 2s expired/s);
  });

  test("/budget 30s with a prompt sends it as typed, and a mistyped limit sends nothing", async () => {
    const box = await sandbox(pi);
    expect(await box.run(["-p", "/budget 30s --usdd 1 task"])).toMatchObject({ code: 2 });
    expect(await box.run(["-p", "/budget 30s usd 1 task"])).toMatchObject({ code: 2 });
    expect(box.model.requests).toEqual([]);
    expect(await box.run(["-p", "/budget 30s Fix  It"])).toMatchObject({ code: 0, stdout: "Done.\n" });
    expect(box.model.requests[0].text).toContain('"Fix  It"');
    expect(box.events()[0].budgetMs).toBe(30_000);
  });

  test.skipIf(pi.version === "0.73.1")("a prompt template after /budget 30s is expanded", async () => {
    const box = await sandbox(pi);
    box.write("review.md", "Review $1 closely.");
    await box.run(["--prompt-template", "../review.md", "-p", "/budget 30s /review a.ts"]);
    expect(box.model.requests[0].text).toContain("Review a.ts closely.");
  });

  tuiTest("a refused prompt goes back to the editor", async () => {
    const box = await sandbox(pi);
    const terminal = await tui(box);
    box.write("project/.pi/turn-budget.json", "{");
    terminal.submit("a long prompt");
    await terminal.shows("The request was not run");
    box.write("project/.pi/turn-budget.json", "{}");
    terminal.submit(", again");
    await expect.poll(() => box.model.requests[0]?.text).toContain("a long prompt, again");
  });

  test("an override outlasts a new session, can be cleared, and is not used up in silence", async () => {
    const box = await sandbox(pi, { script: [SILENT] });
    const client = rpc(box);
    for (const command of ["/budget 1h", "/budget clear", "/budget clear", "/budget 30s --usd 2"])
      await client.prompt(command);
    await client.send({ type: "new_session" });
    await client.prompt("task");
    await box.asked();
    await client.send({ type: "abort" });
    await expect
      .poll(() => client.notices().slice(1))
      .toEqual([
        "Dropped the override of 1h.",
        "No override was pending.",
        "Next turn budget: 30 seconds, $2.00",
        "Next turn budget: 30 seconds, $2.00, as set before.",
        "The cancelled request used up your override. To set it again, type: /budget 30s --usd 2",
      ]);
    expect(box.events()[0].budgetMs).toBe(30_000);
  });

  tuiTest("the spinner counts down without a footer, and offers more time in the last quarter", async () => {
    const box = await sandbox(pi, { script: [UNTIL_GO], after: [HIDES_FOOTER] });
    const terminal = await tui(box, ["--budget", "12s"], 80);
    terminal.submit("task");
    await terminal.shows(/\ds left · bash until/);
    await terminal.shows(pi.version === "0.73.1" ? "left · /budget +12s" : "left · alt+= adds 12s");
    if (pi.version === "0.73.1") terminal.submit("/budget +12s");
    else terminal.keys("M-=");
    await terminal.shows("Added 12s");
    box.write("project/go", "");
    await terminal.shows(/✓ Done: [\d.]+s of 24s/);
    expect(terminal.rang()).toBe(false);
  });

  const ASKS_IN_TOOL = customTool(`await arguments[4].ui.confirm("Allow?", "Run it?")`);
  const ASKS_AT_END = extension(`pi.on("agent_end", (_event, ctx) => ctx.ui.confirm("Allow?", "Go on?"));`);

  tuiTest.for([
    ["a permission gate", { script: [bash("true")], before: [ASKS_PERMISSION] }],
    ["a later permission gate", { script: [bash("true")], after: [ASKS_PERMISSION] }],
    ["a tool's question", { script: [CALL_CUSTOM], after: [ASKS_IN_TOOL] }],
    ["a menu after the answer", { before: [ASKS_AT_END] }],
  ])("in the TUI the clock stops for %s, and says so", async ([, options]) => {
    const box = await sandbox(pi, { ...options, after: [...(options.after ?? []), HIDES_FOOTER] });
    const terminal = await tui(box, ["--budget", "2s"]);
    terminal.submit("task");
    await terminal.shows(/Clock stopped for you[\s\S]*Allow\?/);
    await sleep(2200);
    terminal.keys("Enter");
    await box.settled();
    const [{ stopReason, pausedMs, split }] = box.records("summary");
    expect(stopReason).toBe("completed");
    expect(Math.min(pausedMs, split.waitMs)).toBeGreaterThan(2000);
    await expect.poll(terminal.screen).not.toContain("Clock stopped");
  });

  tuiTest.for([
    ["bash", bash("touch started; sleep 30")],
    ["an extension's tool", CALL_CUSTOM],
  ])("a panel that is opened while %s runs stops nothing", async ([, call]) => {
    const tool = customTool(`touch("started"); await sleep(30_000)`);
    const box = await sandbox(pi, { script: [call], after: [tool, PANEL_COMMAND] });
    const terminal = await tui(box, ["--budget", "4s"]);
    terminal.submit("task");
    await expect.poll(() => box.exists("started")).toBe(true);
    terminal.submit("/panel");
    await terminal.shows("a panel");
    await expect.poll(box.stopReasons).toEqual(["time"]);
    expect(box.records("summary")).toMatchObject([{ budgetMs: 4000, split: { waitMs: 0 } }]);
  });

  tuiTest("a panel that the run does not wait for cannot keep the clock stopped", async () => {
    const opens = extension(`pi.on("agent_start", (_event, ctx) => ${OPEN_PANEL});`);
    const box = await sandbox(pi, { script: [bash("sleep 30")], after: [opens], env: SHORT_BUDGET });
    (await tui(box)).submit("task");
    await expect.poll(box.stopReasons).toEqual(["time"]);
  });
});
