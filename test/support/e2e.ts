// What the end-to-end tests share. Everything made here is closed when its test ends.

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished } from "vitest";
import { terminate } from "../../src/support/process-tree.ts";
import { startCollector } from "./collector.ts";
import { createSandbox, PIS, type Pi, readJsonLines, type Sandbox, type SandboxOptions } from "./pi.ts";

export { rpc, sdkHost } from "./hosts.ts";

/** CI sets this where every Pi and tmux must be present, so that nothing is skipped unnoticed. */
const NO_SKIPS = Boolean(process.env.TEST_NO_SKIPS);

export function describeEachPi(title: string, body: (pi: Pi) => void): void {
  for (const pi of PIS) {
    const skip = !pi.runsHere && !NO_SKIPS;
    describe.skipIf(skip)(`${title}, Pi ${pi.version}${skip ? " (needs Node 22.19)" : ""}`, () => body(pi));
  }
}

/** An extension that logs the v1 events and the activity records, as any consumer would see them. */
const RECORDER = `
import { appendFileSync } from "node:fs";
export default (pi) => {
  const log = (data) => appendFileSync(process.env.BUS_LOG, JSON.stringify(data) + "\\n");
  const channels = ["armed", "released", "expired"].map((type) => "pi-turn-budget:" + type);
  const stops = [...channels, "turn-budget:activity"].map((channel) => pi.events.on(channel, log));
  pi.on("session_shutdown", () => stops.forEach((stop) => stop()));
};`;

export async function sandbox(pi: Pi, options: SandboxOptions = {}) {
  const box = await createSandbox(pi, { ...options, after: [...(options.after ?? []), RECORDER] });
  onTestFinished(box.close);
  const log = join(box.root, "bus.jsonl");
  box.env.BUS_LOG = log;
  const heard = () => (existsSync(log) ? readJsonLines(readFileSync(log, "utf8")) : []);
  const events = () => heard().filter(({ eventType }) => eventType);
  const records = (type: string) => heard().filter((record) => record.type === type);
  return {
    ...box,
    events,
    records,
    /** Such as `["armed", "expired"]`. */
    lifecycle: () => events().map(({ eventType }) => eventType.split(":")[1]),
    stopReasons: () => records("summary").map(({ stopReason }) => stopReason),
    /** Waits until this many requests have settled. */
    settled: (count = 1) => expect.poll(() => records("settled").length).toBeGreaterThanOrEqual(count),
    /** Waits until the model has had this many requests. */
    asked: (count = 1) => expect.poll(() => box.model.requests.length).toBeGreaterThanOrEqual(count),
    exists: (name: string) => existsSync(join(box.cwd, name)),
  };
}

export async function collector(options?: Parameters<typeof startCollector>[0]) {
  const started = await startCollector(options);
  onTestFinished(started.close);
  return started;
}

function hasTmux(): boolean {
  try {
    return Boolean(execFileSync("tmux", ["-V"]));
  } catch {
    return false;
  }
}

export const SKIP_TUI = !NO_SKIPS && !hasTmux();

/** Starts Pi's TUI in a tmux server of its own, and waits until it is ready. */
export async function tui(box: Sandbox, args: string[] = [], columns = 200) {
  const env = { ...box.env, LANG: "C.UTF-8" };
  const tmux = (...command: string[]) =>
    execFileSync("tmux", ["-f", "/dev/null", "-S", join(box.root, "tmux"), ...command], {
      cwd: box.cwd,
      env,
      encoding: "utf8",
    });
  tmux(
    "new-session",
    "-d",
    "-x",
    String(columns),
    "-y",
    "60",
    process.execPath,
    box.pi.cli,
    ...args,
    ";",
    "set",
    "remain-on-exit",
    "on",
  );
  const pid = Number(tmux("display", "-p", "#{pane_pid}"));
  const hasEnded = () => tmux("display", "-p", "#{pane_dead}").trim() === "1";
  onTestFinished(async () => {
    // A Pi that is shutting down would write to the sandbox as that is removed.
    if (!hasEnded()) await terminate([pid], 1000)?.done;
    tmux("kill-server");
  });

  const screen = (...flags: string[]) => tmux("capture-pane", "-p", "-J", ...flags);
  const shows = (text: string | RegExp) => expect.poll(() => screen()).toMatch(text);
  // The last thing that Pi draws at start, and it ignores Enter until then.
  await shows(/extended-keys\s+is\s+off/);
  return {
    screen,
    shows,
    pid,
    ended: () => expect.poll(hasEnded).toBe(true),
    rang: () => tmux("display", "-p", "#{window_bell_flag}").trim() === "1",
    keys: (...keys: string[]) => tmux("send-keys", ...keys),
    type: (text: string) => tmux("send-keys", "-l", "--", text),
    /** As a paste, which opens no completion list for Enter to pick from. */
    submit(text: string, key = "Enter") {
      tmux("send-keys", "-l", "--", `\x1b[200~${text}\x1b[201~`);
      tmux("send-keys", key);
    },
  };
}
