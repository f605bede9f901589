import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import version1 from "../fixtures/snapshot-v1.json";
import { collector, describeEachPi, rpc, SKIP_TUI, sandbox, sdkHost, tui } from "../support/e2e.ts";
import type { Step } from "../support/model.ts";
import { ROOT, type Sandbox } from "../support/pi.ts";

const budget = (id: string, consumed = 1, limit = 2) => ({ id, consumed, limit });
const set = (id: string) => `/agent-budget set ${id} --consumed 1 --limit 2`;
const calls = (...tools: [string, object?][]): Step => ({
  tools: tools.map(([name, args = {}]) => ({ name: `agent_budget_${name}`, args })),
});

const snapshotEntries = (box: Sandbox) =>
  box.entries().filter(({ customType }) => customType === "agent-budget-state");
const snapshots = (box: Sandbox) => snapshotEntries(box).map(({ data }) => data.budgets);
const toolResults = (box: Sandbox) =>
  box
    .entries()
    .filter(({ message }) => message?.role === "toolResult")
    .map(({ message }) => `${message.isError ? "error: " : ""}${message.content[0].text}`);

function appendSnapshot(box: Sandbox, data: unknown): void {
  const { id: parentId, timestamp } = box.entries().at(-1);
  const entry = {
    type: "custom",
    customType: "agent-budget-state",
    data,
    id: "appended",
    parentId,
    timestamp,
  };
  appendFileSync(box.sessionFiles()[0], `${JSON.stringify(entry)}\n`);
}

const NAVIGATOR = `export default (pi) => {
  pi.registerCommand("go", { handler: (id, ctx) => ctx.navigateTree(id) });
  pi.registerCommand("again", { handler: (_args, ctx) => ctx.reload() });
};`;

describeEachPi("/agent-budget", (pi) => {
  test("keeps what is set before any prompt, for --continue", async () => {
    const box = await sandbox(pi);
    await box.run(["-p", "/agent-budget set searches --consumed 3 --limit 40"]);
    expect(await box.run(["--continue", "-p", "task"])).toMatchObject({ code: 0, stdout: "Done.\n" });
    expect((await box.run(["--continue", "-p", "/agent-budget"])).stderr).toMatch(/3 +40 +searches/);
    expect(box.sessionFiles()).toHaveLength(1);
  });

  test("answers each subcommand in print mode, and stores one snapshot for each real change", async () => {
    const box = await sandbox(pi);
    const steps = [
      ["", "No budgets are declared."],
      ["clear --yes", "Nothing to clear."],
      ["set usd --consumed=.5 --limit=1e3", "Budget usd created: consumed 0.5, limit 1000."],
      ["set __proto__ --consumed 3 --limit 3", "Budget __proto__ created: consumed 3, limit 3."],
      ["set usd --consumed 0.50 --limit 1000", "Budget usd unchanged: consumed 0.5, limit 1000."],
      ["set usd --consumed 7 --limit 5", "Budget usd replaced: consumed 7, limit 5."],
      ["set usd --consumed 1,5 --limit 5", /^--consumed must be .* Nothing was changed\.$/],
      ["status", "Consumed  Limit  ID", "       7      5  usd", "       3      3  __proto__"],
      ["judge", /^Verdict/, "exhausted         7      5         -2  usd", /^exhausted .* 0 {2}__proto__$/],
      ["remove USD", 'No budget has the ID "USD".'],
      ["remove usd", "Budget usd removed."],
      ["clear", "This would remove 1 budget. To go ahead: /agent-budget clear --yes"],
      ["clear --yes", "Cleared 1 budget."],
      ["clear", "Nothing to clear."],
    ];

    const { stderr } = await box.run([
      "-p",
      "task",
      ...steps.map(([args]) => `/agent-budget ${args}`.trim()),
    ]);

    const replies = steps.flatMap(([, ...lines]) => lines);
    expect(stderr.trimEnd().split("\n")).toEqual(
      replies.map((line) => (typeof line === "string" ? line : expect.stringMatching(line))),
    );
    const [usd, proto] = [budget("usd", 0.5, 1000), budget("__proto__", 3, 3)];
    expect(snapshotEntries(box).map(({ data }) => data)).toEqual(
      [[usd], [usd, proto], [budget("usd", 7, 5), proto], [proto], []].map((budgets) => ({
        schemaVersion: 1,
        budgets,
      })),
    );
    expect(box.model.requests).toHaveLength(1);
  });

  test("offers exactly four short tools, alone, each with its terms and no extra keys", async () => {
    const box = await sandbox(pi, { settings: { packages: [] } });

    await box.run(["-e", join(ROOT, "dist/agent-budget.js"), "-p", "task"]);

    const tools = box.model.requests[0].body.tools?.map((tool) => tool.function) ?? [];
    const ours = tools.filter(({ name }) => name.includes("budget"));
    const description = expect.stringMatching(
      /not count tool calls, tokens, cost, retries, elapsed time or sub-agent launches automatically.*caller-declared.*units belong to the caller.*never stored/,
    );
    expect(ours).toMatchObject(
      Object.entries({ get: [], set: ["id", "consumed", "limit"], remove: ["id"], judge: [] }).map(
        ([name, required]) => ({
          name: `agent_budget_${name}`,
          description,
          parameters: { required, additionalProperties: false },
        }),
      ),
    );
    expect(JSON.stringify(ours).length).toBeLessThan(1700);
  });

  test("loses no parallel update, counts nothing, exports nothing, and reopens", async () => {
    const otlp = await collector();
    const ids = Array.from({ length: 12 }, (_, index) => `private-${index}`);
    const box = await sandbox(pi, {
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url },
      script: [
        calls(...ids.map((id): [string, object] => ["set", budget(id)])),
        calls(["set", budget("private-0")], ["remove", { id: "absent" }], ["get"], ["judge"]),
        calls(["remove", { id: "private-0" }]),
      ],
    });

    await box.run(["-p", "task"]);
    const { stderr } = await box.run(["-c", "-p", "more", "/agent-budget"]);

    expect(snapshots(box)).toHaveLength(13);
    expect(snapshots(box).at(-1)).toEqual(ids.slice(1).map((id) => budget(id)));
    expect(toolResults(box).slice(12)).toEqual([
      "Budget private-0 unchanged: consumed 1, limit 2.",
      'No budget has the ID "absent".',
      expect.stringMatching(/^Consumed {2}Limit {2}ID\n +1 +2 {2}private-0\n/),
      expect.stringMatching(/\nwithin_budget +1 +2 +1 {2}private-11$/),
      "Budget private-0 removed.",
    ]);
    expect(stderr.trimEnd().split("\n").slice(1)).toEqual(ids.slice(1).map((id) => `       1      2  ${id}`));
    expect(otlp.requestSpans()).toHaveLength(2);
    expect(JSON.stringify([otlp, box.events(), box.records("activity")])).not.toContain("private-");
  });

  test("refuses tool arguments that Pi would have coerced, and takes a number in quotes", async () => {
    const refused: [object, RegExp][] = [
      [{ consumed: null }, /consumed must be .* null/],
      [{ limit: true }, /limit must be .* true/],
      [{ limit: "0x10" }, /limit must be .*0x10/],
      [{ limit: -1 }, /limit must be .* -1/],
      [{ limit: undefined }, /limit must be .* nothing/],
      [{ id: "a \x9bb" }, /without whitespace, but got "a \\u009bb"/],
      [{ id: "x".repeat(257) }, /limit of 256/],
      [{ unit: "usd" }, /"unit" is not a parameter/],
    ];
    const attempts = [...refused.map(([args]) => args), { limit: "2.5" }];
    const box = await sandbox(pi, {
      script: [calls(...attempts.map((args): [string, object] => ["set", { ...budget("a"), ...args }]))],
    });

    await box.run(["-p", "task"]);

    expect(toolResults(box).slice(0, -1)).toEqual(
      refused.map(([, { source }]) => expect.stringMatching(`^error: .*${source}`)),
    );
    expect(snapshots(box)).toEqual([[budget("a", 1, 2.5)]]);
  });

  test("follows the branch through /tree, reload, fork and /new", async () => {
    const box = await sandbox(pi, { after: [NAVIGATOR] });
    const client = rpc(box);
    async function ids() {
      await client.prompt("/agent-budget");
      const rows = client.notices().at(-1)?.split("\n").slice(1);
      return rows?.map((row) => row.split(" ").at(-1));
    }
    await client.prompt("first");
    await box.settled(1);
    await client.prompt(set("a"));
    await client.prompt("second");
    await box.settled(2);
    await client.prompt(set("b"));
    const [atA, atB] = snapshotEntries(box).map(({ id }) => id);

    await client.prompt(`/go ${atA}`);
    expect(await ids()).toEqual(["a"]);
    await client.prompt(set("c"));
    await client.prompt("/again");
    expect(await ids()).toEqual(["a", "c"]);
    await client.prompt(`/go ${atB}`);
    expect(await ids()).toEqual(["a", "b"]);
    const second = box.entries().findLast(({ message }) => message?.role === "user");
    await client.send({ type: "fork", entryId: second.id });
    expect(await ids()).toEqual(["a"]);
    await client.send({ type: "new_session" });
    expect(await ids()).toEqual([]);
  });

  test("warns once of an invalid newest snapshot, and neither repairs it nor falls back", async () => {
    const box = await sandbox(pi);
    await box.run(["-p", "task", set("older")]);
    appendSnapshot(box, { schemaVersion: 1, budgets: [budget("a"), budget("a")] });
    const client = rpc(box, ["-c"]);

    const warning = expect.stringMatching(/saved state is invalid .*twice/);
    await expect.poll(client.notices).toEqual([warning]);
    await client.prompt("/agent-budget");
    await client.prompt("/agent-budget clear --yes");
    expect(client.notices()).toEqual([warning, "No budgets are declared.", "Nothing to clear."]);
    expect(snapshots(box)).toHaveLength(2);

    await client.prompt(set("fresh"));
    expect(snapshots(box).slice(2)).toEqual([[budget("fresh")]]);
  });

  test("reads a stored session in an SDK host that sends no session_start", async () => {
    const box = await sandbox(pi, {
      settings: { packages: [] },
      script: [{}, calls(["remove", { id: "予算" }])],
    });
    await box.run(["-p", "task"]);
    appendSnapshot(box, version1);

    const { stderr } = await sdkHost(
      box,
      `const place = { cwd: process.cwd(), agentDir: process.env.PI_CODING_AGENT_DIR };
      const resourceLoader = new pi.DefaultResourceLoader({ ...place, extensionFactories: [ours.agentBudget()] });
      await resourceLoader.reload();
      const sessionManager = pi.SessionManager.open(${JSON.stringify(box.sessionFiles()[0])});
      const { session } = await pi.createAgentSession({ ...place, resourceLoader, sessionManager });
      await session.prompt("task");
      await session.prompt("/agent-budget");`,
    );

    expect(stderr).toBe("Consumed  Limit  ID\n     2.5     40  searches\n       0      0  __proto__\n");
  });

  test.skipIf(SKIP_TUI)("completes in the TUI, where control characters in an ID stay text", async () => {
    const id = "x\x1b]2;title\x07\x9b\u202e";
    const box = await sandbox(pi, { script: [calls(["set", budget(id)], ["set", budget("searches")])] });
    const terminal = await tui(box, ["task"]);

    await box.settled();
    await terminal.shows("Budget x\\u001b]2;title\\u0007\\u009b\\u202e created");
    terminal.submit("/agent-budget");
    await terminal.shows("1      2  x\\u001b]2;title");
    expect(terminal.screen()).not.toMatch(/[\x9b\u202e]/);
    expect(snapshots(box)[0]).toEqual([budget(id)]);

    terminal.type("/agent-budget remove se");
    await terminal.shows("→ searches");
    terminal.keys("Tab");
    await terminal.shows("/agent-budget remove searches");
    terminal.keys("Enter");
    await terminal.shows("Budget searches removed.");
  });
});
