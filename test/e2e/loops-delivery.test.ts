import { join } from "node:path";
import { expect, test } from "vitest";
import { connect, emitCommand, GOAL, HELD, payload, withTrigger } from "../loops/support.ts";
import { collector, describeEachPi } from "../support/e2e.ts";
import { bash } from "../support/model.ts";
import { ROOT } from "../support/pi.ts";

/** Emits from inside `hook`, once, and always holds Pi there for several of the relay's polls. */
const emitsDuring = (hook: string) => `export default (pi) => {
  let done = false;
  pi.on("${hook}", async () => {
    if (!done) pi.events.emit("pi-loops:trigger", { schemaVersion: 1, triggerId: process.env.TRIGGER });
    done = true;
    await new Promise((resolve) => setTimeout(resolve, 500));
  });
};`;

/** Holds the prompts from `held` in `input`, until the file `until` exists. */
const holdsInput = (held, until) => `import { existsSync, writeFileSync } from "node:fs";
export default (pi) => pi.on("input", async ({ source }) => {
  if (source !== "${held}") return;
  writeFileSync("held", "");
  while (!existsSync("${until}")) await new Promise((resolve) => setTimeout(resolve, 20));
});`;

/** Holds an extension's prompt until the test calls `release`. */
const HOLDS_INPUT = holdsInput("extension", "released");

/** A Pi whose trigger runs until the test calls `release`. */
async function whileTriggerRuns(pi) {
  const box = await withTrigger(pi, { script: [HELD] });
  const client = connect(box);
  await client.emit(payload(box.id));
  await box.held();
  return { box, client };
}

/** Emits 10,000 events, good and bad, and reports the heap and the listening sockets. */
const STORM = `import { randomBytes } from "node:crypto";
export default (pi) => pi.registerCommand("storm", {
  async handler(triggerId, ctx) {
    for (let index = 0; index < 2500; index++) {
      const eventId = randomBytes(64).toString("hex");
      const emit = (fields) => pi.events.emit("pi-loops:trigger", { schemaVersion: 1, triggerId, ...fields });
      emit({ eventId });
      emit({});
      emit({ eventId, triggerId: "trigger_" + eventId.slice(0, 8) });
      emit({ goal: eventId });
    }
    gc();
    const ports = process.getActiveResourcesInfo().filter((name) => name === "TCPServerWrap").length;
    ctx.ui.notify(JSON.stringify({ heap: process.memoryUsage().heapUsed, ports }));
  },
});`;

describeEachPi("a trigger event", (pi) => {
  test("runs the stored goal as a budgeted prompt, whose trace has the event's ID and whose model does not", async () => {
    const otlp = await collector();
    const box = await withTrigger(pi, { env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url } });
    const id = box.store.create("/budget 1h");
    const client = connect(box, ["--budget", "50s"]);

    await client.emit(payload(id, "nightly-7"));
    await box.settled();
    await client.quit();

    expect(box.prompts()).toEqual(["/budget 1h"]);
    expect(box.model.requests[0].text).not.toMatch(new RegExp(`nightly-7|${id}`));
    expect(otlp.requestSpans()).toMatchObject([
      {
        attributes: {
          "pi.turn_budget.correlation_id": `${id}:nightly-7`,
          "pi.turn_budget.budget_ms": 50_000,
        },
      },
    ]);
  });

  test("waits out the owner's request and its retry, keeps two deliveries, and leaves /budget unspent", async () => {
    const box = await withTrigger(pi, {
      script: [HELD, { error: "overloaded" }],
      settings: { retry: { baseDelayMs: 500 } },
    });
    const client = connect(box);
    await client.prompt("mine");
    await box.held();

    await client.prompt("/budget 45s");
    await client.emit(...["a", "a", "b", "c"].map((eventId) => payload(box.id, eventId)));
    box.release();
    await box.settled(3);
    await client.drained();
    await client.prompt("mine again");
    await box.settled(4);

    expect(box.prompts()).toEqual(["mine", "mine", "mine", GOAL, GOAL, "mine again"]);
    expect(box.correlationIds()).toEqual([undefined, `${box.id}:a`, `${box.id}:b`, undefined]);
    expect(box.armed().map(({ budgetMs }) => budgetMs)).toEqual([120_000, 120_000, 120_000, 45_000]);
  });

  test.each([
    ["before", "input"],
    ["after", "input"],
    ["before", "before_agent_start"],
    ["after", "agent_end"],
  ])("does not get ahead of an owner's prompt that an extension %s ours holds in %s", async (order, hook) => {
    const box = await withTrigger(pi, { [order]: [emitsDuring(hook)] });
    const client = connect(box, [], { TRIGGER: box.id });

    await client.prompt("/budget 45s");
    await client.prompt("mine");
    await box.settled(2);

    expect(box.prompts()).toEqual(["mine", GOAL]);
    expect(box.armed()).toMatchObject([{ budgetMs: 45_000 }, { budgetMs: 120_000, correlationId: box.id }]);
  });

  test("that an extension after ours holds lets the owner's prompt follow it, with its override", async () => {
    const box = await withTrigger(pi, { after: [HOLDS_INPUT] });
    const client = connect(box);
    await client.emit(payload(box.id));
    await box.held();
    await client.prompt("/budget 45s");

    const accepted = client.prompt("mine");
    await expect.poll(client.notices).toContain(`Loops: your prompt waits for ${box.id}.`);
    box.release();

    expect(await accepted).toMatchObject({ success: true });
    await box.settled(2);
    expect(box.prompts()).toEqual([GOAL, "mine"]);
    expect(box.armed()).toMatchObject([{ budgetMs: 120_000, correlationId: box.id }, { budgetMs: 45_000 }]);
  });

  // 0.73.1 does not say whether a prompt is meant to join a run.
  test.skipIf(pi.version === "0.73.1")(
    "that starts while an extension before ours holds the owner's prompt is followed by that, and then by the next",
    async () => {
      const script = [bash("touch running; until [ -e released ]; do sleep 0.05; done")];
      const box = await withTrigger(pi, { script, before: [holdsInput("rpc", "running")] });
      const client = connect(box);
      await client.prompt("/budget 45s");
      const accepted = client.prompt("mine");
      await box.held();
      await client.emit(payload(box.id, "a"), payload(box.id, "b"));
      await expect.poll(client.notices).toContain(`Loops: your prompt waits for ${box.id}:a.`);
      box.release();

      expect(await accepted).toMatchObject({ success: true });
      await box.settled(3);
      expect(box.prompts()).toEqual([GOAL, GOAL, "mine", GOAL]);
      expect(box.armed().map(({ budgetMs }) => budgetMs)).toEqual([120_000, 45_000, 120_000]);
    },
  );

  test.skipIf(pi.version === "0.73.1")(
    "that runs is followed by the prompts that met it, in order",
    async () => {
      const { box, client } = await whileTriggerRuns(pi);
      for (const text of ["one", "two", "three"]) void client.prompt(text);
      await expect.poll(() => client.notices().filter((notice) => notice.includes("waits"))).toHaveLength(3);
      box.release();
      await box.settled(4);
      expect(box.prompts()).toEqual([GOAL, GOAL, "one", "two", "three"]);
    },
  );

  test.skipIf(pi.version === "0.73.1")(
    "whose session is left has a waiting prompt refused aloud",
    async () => {
      const { client } = await whileTriggerRuns(pi);
      const answer = client.prompt("mine");
      await expect.poll(() => client.notices().at(-1)).toContain("waits");
      await client.send({ type: "new_session" });
      expect(await answer).toMatchObject({ success: false });
    },
  );

  test("can be steered while it runs", async () => {
    const { box, client } = await whileTriggerRuns(pi);
    await client.prompt("this way", { streamingBehavior: "steer" });
    box.release();
    await box.settled();
    expect(box.prompts()).toEqual([GOAL, "this way"]);
  });

  test("waits for a compaction", async () => {
    const box = await withTrigger(pi, {
      script: [{}, {}, { text: "A summary", delayMs: 500 }],
      settings: { compaction: { keepRecentTokens: 1 } },
      after: [emitsDuring("session_before_compact")],
    });
    const client = connect(box, [], { TRIGGER: box.id });
    for (const count of [1, 2]) {
      await client.prompt("mine");
      await box.settled(count);
    }

    expect(await client.send({ type: "compact" })).toMatchObject({ success: true });
    await box.settled(3);
    expect(box.prompts().at(-1)).toBe(GOAL);
    expect(box.model.requests.at(-1)?.text).toMatch("A summary");
  });

  test("is kept when an adapter that loads earlier sends it at session_start", async () => {
    const box = await withTrigger(pi, { before: [emitsDuring("session_start")] });
    connect(box, [], { TRIGGER: box.id });
    await box.settled();
    expect(box.prompts()).toEqual([GOAL]);
  });

  test.each([
    ["a model call", { hang: "silent" }],
    ["a retry's backoff", { error: "overloaded" }],
  ] as const)("is stopped by the budget in %s, and the pending one still runs", async (_where, step) => {
    const box = await withTrigger(pi, { script: [step], settings: { retry: { baseDelayMs: 50_000 } } });
    await connect(box, ["--budget", "3s"]).emit(payload(box.id, "a"), payload(box.id, "b"));
    await box.settled(2);
    expect(box.stopReasons()).toEqual(["time", "completed"]);
    expect(box.correlationIds()).toEqual([`${box.id}:a`, `${box.id}:b`]);
  });

  test("is a duplicate across /new and reload, but not in the next process", async () => {
    const box = await withTrigger(pi);
    const client = connect(box);
    const moves = [{ type: "get_state" }, { type: "new_session" }, { type: "prompt", message: "/again" }];
    for (const [index, move] of moves.entries()) {
      await client.send(move);
      await client.emit(payload(box.id, "e0"), payload(box.id, `e${index}`));
      await box.settled(index + 1);
      await client.drained();
    }
    await connect(box).emit(payload(box.id, "e0"));
    await box.settled(4);
    expect(box.correlationIds()).toEqual(["e0", "e1", "e2", "e0"].map((eventId) => `${box.id}:${eventId}`));
  });

  test("does not run if another process deleted its trigger while it waited", async () => {
    const box = await withTrigger(pi, { script: [HELD] });
    const client = connect(box);
    await client.prompt("mine");
    await client.emit(payload(box.id));
    box.store.remove(box.id);
    box.release();
    await expect.poll(client.notices).toEqual([expect.stringMatching("event dropped: .* not a trigger")]);
    expect(box.prompts()).not.toContain(GOAL);
  });

  test("stops when Pi closes, and is not replayed", async () => {
    const box = await withTrigger(pi, { script: [HELD] });
    const client = connect(box);
    await client.emit(payload(box.id, "a"), payload(box.id, "b"));
    await box.held();

    expect(await client.quit()).toMatchObject({ code: 0 });
    expect(await connect(box, ["-c"]).reply("/loops status")).toBe(`${box.id}  enabled\n  ${GOAL}`);
    expect(box.stopReasons()).toEqual(["shutdown"]);
    expect(box.prompts()).toEqual([GOAL]);
  });

  test("that fails to start is reported, and runs when it is sent again", async () => {
    const box = await withTrigger(pi, { env: { PI_TURN_BUDGET_USD: "5" } });
    const client = connect(box, ["--model", "unpriced"]);

    await client.emit(payload(box.id, "a"));
    await expect.poll(() => client.notices().at(-1)).toMatch(`${box.id}:a did not start`);
    await client.send({ type: "set_model", provider: "local", modelId: "scripted" });
    await client.emit(payload(box.id, "a"));
    await box.settled();

    expect(box.correlationIds()).toEqual([`${box.id}:a`]);
  });

  test("that starts after it was given up on still runs as the trigger's", async () => {
    const box = await withTrigger(pi, { before: [HOLDS_INPUT] });
    const client = connect(box);
    await client.emit(payload(box.id, "a"));
    await expect.poll(() => client.notices().at(-1)).toMatch("did not start");

    box.release();
    await box.settled();
    expect(box.correlationIds()).toEqual([`${box.id}:a`]);
  });

  test.each(["before", "after"])(
    "that is stopped while an extension %s ours holds it calls no model",
    async (order) => {
      const box = await withTrigger(pi, { [order]: [HOLDS_INPUT] });
      const client = connect(box);
      await client.emit(payload(box.id), payload(box.store.create("Next")));
      await box.held();

      await client.prompt(`/loops stop ${box.id}`);
      box.release();
      await expect.poll(box.prompts).toEqual(["Next"]);
    },
  );

  test("that was waiting when the session ended may be sent again", async () => {
    const box = await withTrigger(pi, { script: [HELD] });
    const client = connect(box);
    await client.prompt("mine");
    await box.held();
    await client.emit(payload(box.id, "a"));

    await client.send({ type: "new_session" });
    expect(client.notices()).toContain("Loops: the session ended. Runs not started: 1.");
    await client.emit(payload(box.id, "a"));
    await expect.poll(box.correlationIds).toEqual([undefined, `${box.id}:a`]);
  });

  test("waits for the owner's follow-up too", async () => {
    const box = await withTrigger(pi, { script: [HELD] });
    const client = connect(box);
    await client.prompt("mine");
    await box.held();
    await client.emit(payload(box.id));
    await client.prompt("and this", { streamingBehavior: "followUp" });

    box.release();
    await box.settled(2);
    expect(box.prompts()).toEqual(["mine", "mine", "and this", GOAL]);
    expect(box.correlationIds()).toEqual([undefined, box.id]);
  });

  test("runs, and can be stopped, with the turn budget switched off", async () => {
    const box = await withTrigger(pi, { script: [{}, HELD], settings: { packages: [] } });
    const extensions = [join(ROOT, "dist/loops.js"), join(box.root, "after-0/index.js")];
    const client = connect(
      box,
      extensions.flatMap((path) => ["-e", path]),
    );

    await client.emit(payload(box.id), payload(box.id));
    await box.held();
    await client.prompt(`/loops stop ${box.id}`);
    await client.drained();

    expect(box.prompts()).toEqual([GOAL, GOAL]);
  });

  test("is refused for a 65th trigger while 64 have work", async () => {
    const box = await withTrigger(pi, { script: [HELD] });
    const ids = Array.from({ length: 65 }, () => box.store.create(GOAL));
    const client = connect(box);
    await client.prompt("mine");

    expect(await client.reply(emitCommand(...ids.map((id) => payload(id))))).toMatch("64 triggers already");
    expect((await client.reply("/loops status"))?.match(/1 waiting/g)).toHaveLength(64);
  });

  test("in storms of 10,000 leaves memory flat, two notices, two runs and no port", async () => {
    const box = await withTrigger(pi, {
      script: [HELD],
      after: [STORM],
      env: { NODE_OPTIONS: "--expose-gc" },
    });
    const client = connect(box);
    await client.prompt("mine");
    await box.held();
    const storm = async () => JSON.parse((await client.reply(`/storm ${box.id}`)) ?? "");

    const first = await storm();
    await storm();
    await storm();
    const last = await storm();
    box.release();
    await box.settled(3);
    await client.drained();

    // Keeping even the IDs of the good events would take 1 MB.
    expect(last.heap - first.heap).toBeLessThan(500_000);
    expect(last.ports).toBe(0);
    expect(client.notices().filter((notice) => notice.includes("refused"))).toHaveLength(2);
    expect(box.prompts()).toEqual(["mine", "mine", GOAL, GOAL]);
  });
});
