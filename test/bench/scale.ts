// Each interface at a usual size and at ten times that.
import { cpSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { formatId, parseName } from "../../exporters/otel/transport/entry.ts";
import { OUTBOX_LIMITS } from "../../exporters/otel/transport/outbox.ts";
import { MAX_BUDGETS } from "../../src/agent-budget/core/registry.ts";
import { openStore } from "../../src/loops/store.ts";
import { SEGMENTS_KEPT } from "../../src/store/history.ts";
import { SEGMENT_BYTES } from "../../src/store/segments.ts";
import { startCollector } from "../support/collector.ts";
import { INSTALL_FORMS, install, publish } from "../support/distribution.ts";
import { rpc } from "../support/hosts.ts";
import { BARE, exportingTo, measurePrint, median, ms, open, pairedRounds, report } from "./measure.ts";

const ours = (box, name) => join(box.agentDir, "pi-turn-budget", name);

/** Repeats the history of one real request, as that of many. */
async function fillHistory(box, share) {
  await box.run(["-p", "task"]);
  const sample = readFileSync(join(ours(box, "history"), "1.jsonl"), "utf8");
  const { id } = JSON.parse(sample.split("\n")[1]);
  const requests = Math.floor((0.98 * share * SEGMENT_BYTES) / sample.length);
  for (let segment = 1; segment <= SEGMENTS_KEPT; segment++) {
    const text = Array.from({ length: requests }, () => sample.replaceAll(id, crypto.randomUUID())).join("");
    writeFileSync(join(ours(box, "history"), `${segment}.jsonl`), text);
  }
  return requests * SEGMENTS_KEPT;
}

/** Repeats the files that one real request left during an outage. */
async function fillOutbox(box, files) {
  await box.run(["-p", "task"]);
  const dir = ours(box, "outbox");
  for (const name of readdirSync(dir)) {
    for (let copy = 1; copy < files / 2 - 50; copy++)
      cpSync(join(dir, name), join(dir, `${formatId(parseName(name), copy + 9)}.json`));
  }
}

/** Pi sends only what follows the compaction, so the size costs at start-up alone. */
function longSession(box, entries) {
  const timestamp = new Date().toISOString();
  const entry = (index, fields) => ({
    id: `e${index}`,
    parentId: index ? `e${index - 1}` : null,
    timestamp,
    ...fields,
  });
  const message = { role: "user", content: "hello", timestamp: 0 };
  const lines = [
    { type: "session", version: 3, id: crypto.randomUUID(), timestamp, cwd: box.cwd },
    ...Array.from({ length: entries }, (_, index) => entry(index, { type: "message", message })),
    entry(entries, {
      type: "compaction",
      summary: "earlier",
      firstKeptEntryId: `e${entries - 1}`,
      tokensBefore: 1,
    }),
  ];
  return ["--session", box.write("long.jsonl", `${lines.map((line) => JSON.stringify(line)).join("\n")}\n`)];
}

export async function startUpAtScale(allRounds) {
  const rounds = Math.ceil(allRounds / 4);
  const [otlp, down] = [await startCollector(), await startCollector()];
  await down.close();
  const published = await publish();
  const bare = await open(BARE);

  async function compare(figure, options, prepare, measure = measurePrint) {
    const box = await open(options);
    await prepare(box);
    const { added } = await pairedRounds(rounds, { bare: () => measure(bare), ours: () => measure(box) });
    report(
      `CPU added; exit delay: ${figure}`,
      `${ms(added("ours", "cpuMs"))}; ${ms(added("ours", "toExitMs"))}`,
    );
    await box.close();
  }

  const nothing = () => {};
  for (const share of [0.1, 1]) {
    const [entries, files] = [50_000 * share, OUTBOX_LIMITS.files * share];
    await compare(`session of ${entries} entries`, exportingTo(otlp), nothing, (box) =>
      measurePrint(box, longSession(box, entries)),
    );
    await compare(`outbox of ${files} files, collector refusing`, exportingTo(down), (box) =>
      fillOutbox(box, files),
    );
    await compare(`history ${100 * share}% full`, exportingTo(otlp), (box) => fillHistory(box, share));
  }
  for (const [form, source] of Object.entries(INSTALL_FORMS)) {
    await compare(`installed from a ${form} source`, { ...BARE, ...exportingTo(otlp) }, async (box) =>
      install(box, await source(published, box)),
    );
  }
  await compare("cold compile caches", exportingTo(otlp), nothing, (box) =>
    measurePrint(box, [], { TMPDIR: mkdtempSync(join(box.root, "cold-")) }),
  );
  await Promise.all([bare.close(), otlp.close(), published.close()]);
}

const toolCalls = (triggerId) => [
  { name: "agent_budget_get", args: {} },
  { name: "agent_budget_set", args: { id: "b1", consumed: 2, limit: 3 } },
  { name: "agent_budget_remove", args: { id: "b2" } },
  { name: "agent_budget_judge", args: {} },
  { name: "pi_loops", args: { triggerId } },
];

/** Round trips over RPC. The first call is the one that a user waits for. */
export async function commands() {
  const down = await startCollector();
  await down.close();
  for (const share of [0.1, 1]) {
    const script = ({ body }) =>
      JSON.stringify(body.messages.at(-1)).includes("use the tools")
        ? { tools: toolCalls(store.list()[0].id) }
        : {};
    const box = await open({ ...exportingTo(down), script });
    const requests = await fillHistory(box, share);
    await fillOutbox(box, OUTBOX_LIMITS.files * share);
    const [budgets, triggers] = [MAX_BUDGETS * share - 20, 100 * share];
    const store = openStore(box, box.cwd);
    for (let count = 0; count < triggers; count++) store.create("A goal");
    const client = rpc(box);
    for (let id = 0; id < budgets; id++)
      await client.prompt(`/agent-budget set b${id} --consumed 1 --limit 2`);
    await client.send({ type: "get_state" });

    async function time(command, size) {
      const times = [];
      for (let call = 0; call < 15; call++) {
        const start = performance.now();
        await client.prompt(command.replace("#", String(call)));
        times.push(performance.now() - start);
      }
      report(
        `\`${command}\`${size ? `, ${size}` : ""}: first, median`,
        `${ms(times[0])}, ${ms(median(times))}`,
        command.includes("report") ? "≤ 200 ms" : "",
      );
    }

    if (share < 1) for (const command of ["/budget", "/budget 30s"]) await time(command);
    await time("/budget report", `${requests} requests`);
    await time("/budget-export", `${OUTBOX_LIMITS.files * share} files`);
    await time("/agent-budget set new# --consumed 1 --limit 2", `${budgets} budgets`);
    await time("/agent-budget judge", `${budgets} budgets`);
    await time("/loops status", `${triggers} triggers`);

    await client.prompt("use the tools");
    while (!client.messages.some(({ type }) => type === "agent_end"))
      await client.send({ type: "get_state" });
    const results = client.messages.filter(({ type }) => type === "tool_execution_end");
    const slowest = Math.max(...results.map(({ durationMs }) => durationMs));
    report(`The slowest of the five tools, ${budgets} budgets`, `${slowest} ms`);
    await box.close();
  }
}
