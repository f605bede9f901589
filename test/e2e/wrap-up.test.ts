import { isDeepStrictEqual } from "node:util";
import { expect, test } from "vitest";
import { collector, describeEachPi, sandbox } from "../support/e2e.ts";
import { byTask, CALL_CUSTOM, childPi, customTool, EAGER_COMPACTION, SILENT } from "../support/fixtures.ts";
import { bash } from "../support/model.ts";

const MARK = "Start nothing new";
const LAST_CALL = "one last answer";
const ANSWER = { text: "Half is done." };

/** What was said, whatever its wrapping and its cache marks. */
const parts = ({ messages }) =>
  messages.flatMap(({ role, content }) =>
    (Array.isArray(content) ? content : [{ type: "text", text: content }]).map(
      ({ cache_control: _, ...part }) => ({ role, ...part }),
    ),
  );

/** Refuses, as a model that signs its thinking does, a request that does not extend the one before. */
function strictly(script) {
  let last;
  return (request, index) => {
    const { body } = request;
    const before = last && [last.system, last.tools, parts(last)];
    const extendsLast =
      !last || isDeepStrictEqual(before, [body.system, body.tools, parts(body).slice(0, parts(last).length)]);
    last = body;
    return extendsLast ? script(request, index) : { error: "the conversation was changed" };
  };
}

/** Works until it is asked for its last answer. */
const obedient = (work) => (request) => (request.text.includes(LAST_CALL) ? ANSWER : work);

describeEachPi("wrap-up", (pi) => {
  test.for(["openai", "anthropic"])(
    "the mark is told once and stays, and finishing then is completing (%s)",
    async (wire) => {
      const otlp = await collector();
      const env = { PI_TURN_BUDGET_MODEL_CALLS: "8", OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url };
      const script = strictly((_request, index) => (index < 3 ? bash("true", "true") : {}));
      const box = await sandbox(pi, { script, env, wire });

      const { code, stderr } = await box.run(["--wrap-up", "25%", "-p", "task", "next"]);

      expect(code).toBe(0);
      expect(stderr).toMatch(/^Turn budget: with .*, 6 model calls left, the model was told to wrap up\.\n$/);
      expect(box.model.requests.map(({ text }) => text.split(MARK).length - 1)).toEqual([0, 0, 1, 1, 1]);
      expect(box.stopReasons()).toEqual(["completed", "completed"]);
      expect(otlp.requestSpans().map(({ events }) => events.map(({ name }) => name))).toEqual([
        ["wrap_up"],
        [],
      ]);
    },
  );

  test.for(["openai", "anthropic"])("a long command is ended in time for an answer (%s)", async (wire) => {
    const otlp = await collector();
    const script = strictly(obedient(bash(`trap "touch cleaned; exit" TERM; sleep 60 & wait`)));
    const box = await sandbox(pi, { script, wire, env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url } });

    const { code, stdout, stderr } = await box.run(["--budget", "6s", "--wrap-up", "80%", "-p", "task"]);

    expect({ code, stdout }).toEqual({ code: 124, stdout: "Half is done.\n" });
    expect(stderr).toContain("cut the work short, to get an answer within 6s.");
    expect([box.exists("cleaned"), box.model.requests.length]).toEqual([true, 2]);
    expect(box.lifecycle()).toEqual(["armed", "released"]);
    expect(otlp.requestSpans()).toMatchObject([
      { status: { code: 2 }, attributes: { "pi.turn_budget.stop_reason": "wrap_up" } },
    ]);
  });

  // A call uses 110 tokens and costs $0.11.
  test.for([
    ["--model-calls 3", 3],
    ["--usd 0.40", 3],
    ["--tokens 450", 4],
    ["--tool-calls 2", 4],
  ])("%s keeps its last call for an answer", async ([limit, calls]) => {
    const box = await sandbox(pi, {
      script: strictly(obedient(bash("true"))),
      env: { PI_TURN_BUDGET_WRAP_UP: "95%" },
    });
    expect(await box.run(["-p", `/budget ${limit}`, "task"])).toMatchObject({
      code: 124,
      stdout: "Half is done.\n",
    });
    expect(box.stopReasons()).toEqual(["wrap_up"]);
    expect(box.model.requests).toHaveLength(calls);
  });

  test("a model that goes on calling tools gets none, and is stopped", async () => {
    const box = await sandbox(pi, { script: (_request, index) => bash(`touch ran-${index}`) });
    expect(await box.run(["--wrap-up", "95%", "-p", "/budget --tool-calls 1", "task"])).toMatchObject({
      code: 124,
    });
    expect([0, 1, 2, 3].map((index) => box.exists(`ran-${index}`))).toEqual([true, false, false, false]);
    expect([box.stopReasons(), box.model.requests.length]).toEqual([["wrap_up"], 4]);
  });

  test("a last call that is late expires, at the deadline that was set", async () => {
    const box = await sandbox(pi, { script: [bash("sleep 60"), SILENT] });
    expect(await box.run(["--budget", "4s", "--wrap-up", "80%", "-p", "task"])).toMatchObject({ code: 124 });
    expect(box.model.requests[1].text).toContain(LAST_CALL);
    expect(box.events()[1]).toMatchObject({ eventType: "pi-turn-budget:expired", budgetMs: 4000 });
  });

  test("a sub-agent has its answer before its parent needs it", async () => {
    const script = byTask({
      outer: [bash(`${childPi(pi, "-p inner")}; sleep 60`), ANSWER],
      inner: [bash("sleep 60"), { text: "child-findings" }],
    });
    const box = await sandbox(pi, { script });
    const exit = await box.run(["--budget", "12s", "--wrap-up", "80%", "-p", "outer"]);
    expect(exit).toMatchObject({ code: 124, stdout: "Half is done.\n" });
    expect(box.stopReasons()).toEqual(["wrap_up", "wrap_up"]);
    expect(box.model.requests.at(-1).text).toContain("child-findings");
  });

  test("a last call that fails is tried again, and if that is in vain the work is kept", async () => {
    const overloaded = { error: "overloaded" };
    const box = await sandbox(pi, {
      script: [bash("true"), bash("true"), overloaded, overloaded, { error: "no" }],
    });
    expect(await box.run(["--wrap-up", "95%", "-p", "/budget --tool-calls 1", "task"])).toMatchObject({
      code: 124,
    });
    expect([box.stopReasons(), box.model.requests.length]).toEqual([["wrap_up"], 5]);
  });

  if (pi.version !== "1.12.0") return;

  test("any other tool is aborted, and the same request goes on to its answer", async () => {
    const fetches = customTool("await sleep(60_000, undefined, { signal: _signal })");
    const box = await sandbox(pi, { script: strictly(obedient(CALL_CUSTOM)), after: [fetches] });
    expect(await box.run(["--budget", "5s", "--wrap-up", "80%", "-p", "task"])).toMatchObject({
      code: 124,
      stdout: "Half is done.\n",
    });
    expect([box.lifecycle(), box.stopReasons()]).toEqual([["armed", "released"], ["wrap_up"]]);
  });

  test.for([
    ["a retry", (index) => (index === 2 ? { error: "overloaded" } : bash("true"))],
    [
      "a compaction",
      (index) => ({ ...bash("true"), usage: { input: index === 2 ? 120_000 : 10, output: 1 } }),
    ],
    ["a tool call that is invalid", () => ({ tools: [{ name: "bash", args: {} }] })],
  ])("%s does not take the last call", async ([, work]) => {
    const script = (request, index) => obedient(work(index))(request);
    const box = await sandbox(pi, { script, settings: EAGER_COMPACTION });
    const exit = await box.run(["--wrap-up", "95%", "-p", "/budget --model-calls 4", "task"]);
    expect(exit).toMatchObject({ code: 124, stdout: "Half is done.\n" });
    expect(box.stopReasons()).toEqual(["wrap_up"]);
  });

  test("sub-agents that share a limit all get their last call", async () => {
    const child = childPi(pi, "-p inner");
    const meet = bash("echo >> met; until [ $(wc -l < met) -ge 3 ]; do sleep 0.05; done");
    const script = (request) =>
      obedient(request.text.includes("outer") ? bash(child, child, child) : meet)(request);
    const box = await sandbox(pi, { script });
    await box.run(["--wrap-up", "95%", "-p", "/budget --model-calls 14", "outer"]);
    expect(box.stopReasons().slice(0, 3)).toEqual(["wrap_up", "wrap_up", "wrap_up"]);
  });
});
