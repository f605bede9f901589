// Pi ends a command with SIGKILL to one process group, which leaves lock files and strays behind.
// This learns which process each bash call starts, and ends that one's whole tree gently instead.
import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import type { ToolCallEvent } from "@earendil-works/pi-coding-agent";
import { childEnv } from "../kit/environment.ts";
import { PARENT_VARIABLE, SCOPE_VARIABLE } from "../settings/table.ts";
import { listProcesses, membersOf, type Termination, terminate } from "../support/process-tree.ts";
import { processWide } from "../support/process-wide.ts";
import { REFUSED_CALL } from "../views/to-model.ts";
import type { Session } from "./session.ts";

/** Enough for a child Pi to save its trace, or git to remove its lock. */
const GRACE_MS = 1000;

/** A bash call that has been let through. */
interface Call {
  toolCallId: string;
  /** Other extensions may still rewrite its command. */
  input: { command?: unknown };
  session: Session;
  child?: ChildProcess;
  pid?: number;
  signalled?: boolean;
}

interface SpawnOptions {
  args?: string[];
  envPairs?: string[];
}

/** What `child_process.spawn` calls on a new process to start it. */
type Unstarted = ChildProcess & { spawn(options: SpawnOptions): unknown };

/** Nothing where two sessions are about to run the same text, and Pi's own abort then remains. */
function callOf([flag, script = ""]: string[], unstarted: Call[]): Call | undefined {
  const exact = unstarted.filter(({ input }) => script === input.command);
  // A setting or a host may have put the command into a longer script.
  const matches =
    exact.length > 0
      ? exact
      : unstarted.filter(({ input }) => flag === "-c" && script.includes(String(input.command)));
  return matches.every(({ session }) => session === matches[0]?.session) ? matches[0] : undefined;
}

/** One environment serves all the tools of a batch. Here, each command can get its own step. */
function withOwnStep({ session, toolCallId }: Call, pairs: string[] | undefined): string[] | undefined {
  const place = session.place(toolCallId);
  if (
    !place ||
    place.stepId === session.place()?.stepId ||
    !pairs?.includes(`${PARENT_VARIABLE}=${place.scope.id}`)
  )
    return pairs;
  const own = childEnv(place, session.options);
  return pairs.map((pair) => {
    const [name = ""] = pair.split("=", 1);
    return name === SCOPE_VARIABLE || (name === "TRACEPARENT" && own[name]) ? `${name}=${own[name]}` : pair;
  });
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
        const call = callOf(options.args?.slice(-2) ?? [], [...unstarted]);
        if (!call) return spawn.call(child, options);
        unstarted.delete(call);
        // Pi starts a whole batch without a look at the clock or its signal.
        if (call.session.isShut() || call.signalled) throw new Error(REFUSED_CALL);
        const result = spawn.call(child, { ...options, envPairs: withOwnStep(call, options.envPairs) });
        Object.assign(call, { child, pid: child.pid });
        return result;
      };
    });
    return unstarted;
  });

export class ShellCommands {
  readonly #session: Session;
  readonly #calls = new Map<string, Call>();
  readonly #terminations = new Set<Termination>();
  readonly #watched = new WeakSet<AbortSignal>();
  /** The shells of this request's finished commands. */
  #finished: number[] = [];

  constructor(session: Session) {
    this.#session = session;
    session.follow(() => {
      this.#finished = [];
      return {
        onRecord: ({ type }) => {
          if (type !== "settled") return;
          this.stop();
          // A session that is disposed of reports the end of no tool.
          if (session.lifecycle.closed)
            for (const call of this.#calls.values()) unstartedCalls().delete(call);
        },
      };
    });
  }

  /** Comes for each tool call that is let through. */
  expect({ toolName, toolCallId, input }: ToolCallEvent, signal: AbortSignal | undefined): void {
    // Ahead of the listener that Pi adds for the command.
    if (signal && !this.#watched.has(signal)) {
      this.#watched.add(signal);
      signal.addEventListener("abort", () => this.#stopInPlaceOfPi());
    }
    if (toolName !== "bash") return;
    this.forget(toolCallId);
    const call = { toolCallId, input, session: this.#session };
    this.#calls.set(toolCallId, call);
    unstartedCalls().add(call);
  }

  /** Ends the commands that are running, and says how many processes it has signalled so far. */
  stop(): number {
    const running = [...this.#calls.values()].filter(({ signalled }) => !signalled);
    const pids = running.flatMap(({ pid }) => pid ?? []);
    const termination = pids.length > 0 ? terminate(pids, GRACE_MS) : undefined;
    if (termination) {
      this.#terminations.add(termination);
      void termination.done.then(() => this.#terminations.delete(termination));
    }
    for (const call of running) call.signalled = termination !== undefined || call.pid === undefined;
    return [...this.#calls.values()].filter(({ signalled, pid }) => signalled && pid).length;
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
    this.stop();
    for (const { child, pid, signalled } of this.#calls.values()) {
      if (!child || !signalled) continue;
      Object.assign(child, { pid: undefined });
      queueMicrotask(() => Object.assign(child, { pid }));
    }
  }

  forget(toolCallId: string): void {
    const call = this.#calls.get(toolCallId);
    if (!call) return;
    this.#calls.delete(toolCallId);
    unstartedCalls().delete(call);
    if (call.pid && !call.signalled) this.#finished.push(call.pid);
  }
}
