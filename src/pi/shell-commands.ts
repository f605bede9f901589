// Pi ends a command with SIGKILL to one process group, which leaves lock files and strays behind.
// This learns which process each bash call starts, and ends that one's whole tree gently instead.
import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { listProcesses, membersOf, type Termination, terminate } from "../support/process-tree.ts";
import { processWide } from "../support/process-wide.ts";
import { REFUSED_TOOL } from "../views/to-model.ts";
import type { Session } from "./session.ts";

/** Enough for a child Pi to save its trace, or git to remove its lock. */
const GRACE_MS = 1000;

/** A bash call that has been let through. */
interface Call {
  /** Other extensions may still rewrite its command. */
  input: { command?: unknown };
  session: Session;
  child?: ChildProcess;
  pid?: number;
  signalled?: boolean;
}

/** What `child_process.spawn` calls on a new process to start it. */
type Unstarted = ChildProcess & { spawn(options: { args?: string[] }): unknown };

/** Nothing where two sessions are about to run the same text, and Pi's own abort then remains. */
function callOf(script: string, unstarted: Set<Call>): Call | undefined {
  const matches = [...unstarted].filter(
    ({ input }) => script === input.command || script.endsWith(`\n${input.command}`),
  );
  return matches.every(({ session }) => session === matches[0]?.session) ? matches[0] : undefined;
}

/** The calls of all sessions whose process has not started. Node announces each process just before it does. */
const unstartedCalls = () =>
  processWide("unstarted-commands", () => {
    const unstarted = new Set<Call>();
    subscribe("child_process", (message) => {
      if (unstarted.size === 0) return;
      const child = (message as { process: Unstarted }).process;
      const { spawn } = child;
      child.spawn = (options) => {
        const call = callOf(options.args?.at(-1) ?? "", unstarted);
        if (!call) return spawn.call(child, options);
        unstarted.delete(call);
        // Pi starts a whole batch without a look at the clock or its signal.
        if (call.session.isShut() || call.signalled) throw new Error(REFUSED_TOOL);
        const result = spawn.call(child, options);
        Object.assign(call, { child, pid: child.pid });
        return result;
      };
    });
    return unstarted;
  });

export class ShellCommands {
  readonly #calls = new Map<string, Call>();
  readonly #terminations = new Set<Termination>();
  readonly #watched = new WeakSet<AbortSignal>();
  /** The shells of this request's finished commands. */
  #finished: number[] = [];

  constructor(pi: ExtensionAPI, session: Session) {
    session.follow(() => {
      this.#finished = [];
      return {
        onRecord: ({ type }) => {
          if (type !== "settled") return;
          // A session that is disposed of reports the end of no tool.
          for (const call of this.stop()) if (session.lifecycle.closed) unstartedCalls().delete(call);
        },
      };
    });

    pi.on("tool_call", ({ toolName, toolCallId, input }, { signal }) => {
      // Ahead of the listener that Pi adds for the command.
      if (signal && !this.#watched.has(signal)) {
        this.#watched.add(signal);
        signal.addEventListener("abort", () => this.#stopInPlaceOfPi());
      }
      if (toolName !== "bash") return;
      this.#forget(toolCallId);
      const call = { input, session };
      this.#calls.set(toolCallId, call);
      unstartedCalls().add(call);
    });
    pi.on("tool_execution_end", ({ toolCallId }) => this.#forget(toolCallId));
  }

  /** Ends the commands that are running, and gives those of them whose end this has taken on. */
  stop(): Call[] {
    const running = [...this.#calls.values()].filter(({ signalled }) => !signalled);
    const pids = running.flatMap(({ pid }) => pid ?? []);
    const termination = pids.length > 0 ? terminate(pids, GRACE_MS) : undefined;
    if (termination) {
      this.#terminations.add(termination);
      void termination.done.then(() => this.#terminations.delete(termination));
    }
    for (const call of running) call.signalled = termination !== undefined || call.pid === undefined;
    return [...this.#calls.values()].filter(({ signalled }) => signalled);
  }

  /** For a Pi that is about to end, and to kill what is left as it does. */
  finishNow(): void {
    this.stop();
    for (const termination of this.#terminations) termination.finishNow();
  }

  /** The jobs that finished commands have left running, such as `node (pid 4711)`. */
  background(): string[] {
    const processes = (this.#finished.length > 0 && listProcesses()) || [];
    // A process with a finished shell's ID is another that has got it since.
    const shells = this.#finished.filter((shell) => !processes.some(({ pid }) => pid === shell));
    const jobs = membersOf(new Set(shells), processes);
    return jobs
      .filter(({ parent }) => !jobs.some(({ pid }) => pid === parent))
      .map(({ name, pid }) => `${name} (pid ${pid})`);
  }

  /** Pi kills a command only if it finds its ID, so that is hidden for as long as the abort is being announced. */
  #stopInPlaceOfPi(): void {
    for (const { child, pid } of this.stop()) {
      if (!child) continue;
      Object.assign(child, { pid: undefined });
      queueMicrotask(() => Object.assign(child, { pid }));
    }
  }

  #forget(toolCallId: string): void {
    const call = this.#calls.get(toolCallId);
    if (!call) return;
    this.#calls.delete(toolCallId);
    unstartedCalls().delete(call);
    if (call.pid && !call.signalled) this.#finished.push(call.pid);
  }
}
