import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { collector, describeEachPi, SKIP_TUI, sandbox, tui } from "../support/e2e.ts";
import { CALL_CUSTOM, extension } from "../support/fixtures.ts";
import { bash } from "../support/model.ts";

const write = (path) => ({ tools: [{ name: "write", args: { path, content: "x" } }] });

describeEachPi("the receipt", (pi) => {
  const drawsEntries = pi.version !== "0.73.1";

  test.skipIf(SKIP_TUI)("is open after a stop and one line after a success, at 45 columns", async () => {
    const box = await sandbox(pi, { script: [write("cart.js"), bash("sleep 30"), bash("true")] });
    const stopped =
      /✗ Out of time: 3(\.\d)?s of 3s · \$0\.22\s+edited cart\.js\s*\n.*model\s*\n.*write cart\.js\s*\n.*model\s*\n.*█ \d\.\ds bash sleep 30 {2}← cut/;
    const terminal = await tui(box, [], 45);
    await terminal.shows("Next budget: 2m");
    terminal.submit("/budget 3s first");
    await terminal.shows(stopped);
    expect(terminal.rang()).toBe(true);
    terminal.submit("second");
    await terminal.shows(/✓ Done: [\d.]+s of 2m · \$0\.22/);
    expect(terminal.screen()).not.toContain("s bash true");
    expect(box.model.requests.at(-1).text).not.toMatch(/Out of time|startMs/);
    if (!drawsEntries) return;

    terminal.keys("C-o");
    await terminal.shows("s bash true");
    terminal.submit("/reload");
    await terminal.shows("Reloaded");
    await terminal.shows(stopped);
    terminal.submit("/new");
    await expect.poll(terminal.screen).not.toContain("Out of time");
    terminal.submit("/resume");
    await terminal.shows("› first");
    terminal.keys("Enter");
    await terminal.shows(stopped);
  });

  test("/budget last prints it headless, with commands from the session alone", async () => {
    const otlp = await collector();
    const box = await sandbox(pi, {
      script: [write("secret-path"), bash("false secret-command")],
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url },
    });
    expect((await box.run(["-p", "/budget last"])).stderr).toBe("No request has ended in this folder yet.\n");
    await box.run(["-p", "task"]);
    const trace = `  trace ${otlp.spans[0].traceId}\n`;

    const resumed = (await box.run(["--continue", "-p", "/budget last"])).stderr;
    expect(resumed).toMatch(/^✓ Done: .* · edited secret-path\n.*bash false secret-command {2}← failed\n/s);
    expect(resumed).toContain(trace);
    const fresh = (await box.run(["-p", "/budget last"])).stderr;
    expect(fresh).toBe(resumed.replace(/( · edited| false)? secret-\w+/g, ""));

    const stored = readdirSync(join(box.agentDir, "pi-turn-budget"), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), "utf8"));
    const entries = box.entries().filter(({ type }) => type === "custom");
    expect(JSON.stringify([stored, entries, otlp.spans])).not.toContain("secret");
  });

  test("has a child Pi under its command, which the report does not count", async () => {
    const child = `"${process.execPath}" "${pi.cli}" --no-session -p inner </dev/null`;
    const box = await sandbox(pi, { script: [bash(child)] });
    await box.run(["-p", "outer"]);
    const { stderr } = await box.run(["-p", "/budget last", "/budget report"]);
    expect(stderr).toMatch(/s bash\n.*s {3}agent pi · \$0\.11\n/);
    expect(stderr).toMatch(/Requests: 1\n.*Cost: \$0\.33,/s);
  });

  test.runIf(pi.version === "1.12.0")("has a nested tool under its caller", async () => {
    const nests = extension(`pi.registerTool({
      name: "custom", label: "custom", description: "custom", parameters: { type: "object", properties: {} },
      async execute(_id, _args, _signal, _update, ctx) {
        await ctx.executeTool("write", { path: "inner.txt", content: "x" });
        return { content: [], details: {} };
      },
    });`);
    const box = await sandbox(pi, { script: [CALL_CUSTOM], after: [nests] });
    const { stderr } = await box.run(["-p", "task", "/budget last"]);
    expect(stderr).toMatch(/edited inner\.txt\n.*s custom\n[ █]+\d\.\ds {3}write inner\.txt\n/s);
  });
});
