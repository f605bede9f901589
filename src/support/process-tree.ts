// Ends commands as a terminal's user would want: SIGTERM to all their processes, a grace, then SIGKILL.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { attempt } from "./attempt.ts";

const POLL_MS = 15;

export interface ProcessInfo {
  pid: number;
  parent: number;
  group: number;
  session?: number;
  name: string;
}

function readProc(pid: string): ProcessInfo | [] {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    const nameEnd = stat.lastIndexOf(")");
    const [state, parent, group, session] = stat.slice(nameEnd + 2).split(" ", 4);
    const name = stat.slice(stat.indexOf("(") + 1, nameEnd);
    return state === "Z"
      ? []
      : { pid: Number(pid), parent: Number(parent), group: Number(group), session: Number(session), name };
  } catch {
    // It has ended since the folder was listed.
    return [];
  }
}

/** macOS has no `/proc`, and its `ps` tells no session. */
export function parsePs(output: string): ProcessInfo[] {
  return [...output.matchAll(/^\s*(\d+)\s+(\d+)\s+(\d+)\s+[^Z\s]\S*\s+(?:.*\/)?(.+)$/gm)].map(
    ([, pid, parent, group, name = ""]) => ({
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      name,
    }),
  );
}

const PS_ARGUMENTS = ["-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat=", "-o", "comm="];

/** Those that are alive. Nothing where they cannot be listed. */
export function listProcesses(): ProcessInfo[] | undefined {
  return attempt(() =>
    process.platform === "linux"
      ? readdirSync("/proc").flatMap((name) => (/^\d+$/.test(name) ? readProc(name) : []))
      : parsePs(execFileSync("ps", PS_ARGUMENTS, { encoding: "utf8" })),
  );
}

/** The processes that are one of `pids`, descend from one, or are in a group or session that one leads. Adds them to `pids`. */
export function membersOf(pids: Set<number>, processes: ProcessInfo[]): ProcessInfo[] {
  const belongs = ({ pid, parent, group, session = 0 }: ProcessInfo) =>
    [pid, parent, group, session].some((id) => pids.has(id));
  for (let known = -1; known < pids.size; ) {
    known = pids.size;
    for (const { pid } of processes.filter(belongs)) pids.add(pid);
  }
  return processes.filter(belongs);
}

export interface Termination {
  /** Resolves when all are gone. */
  done: Promise<void>;
  /** Blocks until then, for a process that is about to end. */
  finishNow(): void;
}

/** Nothing is signalled, and this gives nothing, where processes cannot be listed. */
export function terminate(
  roots: Iterable<number>,
  graceMs: number,
  first: NodeJS.Signals = "SIGTERM",
): Termination | undefined {
  const pids = new Set(roots);
  const killAt = performance.now() + graceMs;

  /** Whole groups where they are the command's own, as no fork slips past a signal to a group. */
  function signalAll(signals: NodeJS.Signals[], processes = listProcesses() ?? []): boolean {
    const members = membersOf(pids, processes);
    const targets = new Set(members.map(({ pid, group }) => (pids.has(group) ? -group : pid)));
    for (const target of targets) for (const signal of signals) attempt(() => process.kill(target, signal));
    return members.length > 0;
  }

  function isOver(): boolean {
    const lateMs = performance.now() - killAt;
    // A process that waits on a device cannot be killed.
    return !signalAll(lateMs < 0 ? [] : ["SIGKILL"]) || lateMs > 10 * POLL_MS;
  }

  const processes = listProcesses();
  if (!processes) return undefined;
  signalAll([first, "SIGCONT"], processes);

  function finishNow(): void {
    while (!isOver()) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, POLL_MS);
  }

  const done = new Promise<void>((resolve) => {
    const timer = setInterval(() => {
      if (!isOver()) return;
      clearInterval(timer);
      process.off("exit", finishNow);
      resolve();
    }, POLL_MS);
  });
  process.on("exit", finishNow);
  return { done, finishNow };
}
