// Runs the job's command, and ends its processes when the job is stopped.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { constants } from "node:os";
import type { RunningScope } from "../core/running-scope.ts";
import { attempt } from "../support/attempt.ts";
import type { Variables } from "../support/env.ts";
import { listProcesses, membersOf, type Termination, terminate } from "../support/process-tree.ts";
import { complain } from "./output.ts";
import type { RunOptions } from "./run-options.ts";

const CANCELLING: NodeJS.Signals[] = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];
/** SIGTSTP is among them so that this process is never suspended: nobody would watch the deadline. */
const PASSING: NodeJS.Signals[] = ["SIGUSR1", "SIGUSR2", "SIGWINCH", "SIGTSTP"];

const POLL_MS = 25;

export const exitCodeOf = (signal: NodeJS.Signals) => 128 + constants.signals[signal];

export interface Ending {
  /** As a shell would give it. */
  code: number;
  /** The signal to this process that cancelled the job. */
  cancelledBy?: NodeJS.Signals;
}

function failToStart(program: string, { code }: NodeJS.ErrnoException): Ending {
  const missing =
    program.includes("/") && existsSync(program)
      ? "its interpreter was not found. Check its #! line, which must not end in CR"
      : "command not found";
  complain(`${program}: ${code === "ENOENT" ? missing : `cannot be run (${code})`}.`);
  return { code: code === "ENOENT" ? 127 : 126 };
}

export async function supervise(
  job: RunningScope,
  env: Variables,
  { command: [program, ...args], graceMs }: RunOptions,
): Promise<Ending> {
  let pid: number | undefined;
  let cancelledBy: NodeJS.Signals | undefined;
  let termination: Termination | undefined;

  const forward = (signal: NodeJS.Signals) => attempt(() => pid && process.kill(-pid, signal));

  function endTree(): void {
    if (!pid || termination) return;
    termination = terminate([pid], graceMs, cancelledBy);
    // Where processes cannot be listed, the command's group is all that can be reached.
    if (!termination) {
      forward(cancelledBy ?? "SIGTERM");
      setTimeout(forward, graceMs, "SIGKILL").unref();
    }
  }

  /** Nothing may spend after the result. What is about to end by itself, such as a `tee`, gets the grace to do so. */
  async function endLeftovers(root: number): Promise<void> {
    const findLeftovers = () => membersOf(new Set([root]), listProcesses() ?? []);
    const endAt = performance.now() + graceMs;
    for (let left = findLeftovers(); left.length > 0 && !job.check(); left = findLeftovers()) {
      if (performance.now() >= endAt) {
        const names = new Set(left.map(({ name }) => name));
        complain(`Ending what the command left running: ${[...names].join(", ")}.`);
        return endTree();
      }
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
  }

  function onSignal(signal: NodeJS.Signals): void {
    if (PASSING.includes(signal) || job.outcome) return void forward(signal);
    cancelledBy = signal;
    job.stop({ reason: "aborted" });
  }

  const signals = [...CANCELLING, ...PASSING];
  for (const signal of signals) process.on(signal, onSignal);
  job.signal.addEventListener("abort", endTree);
  try {
    // In a session of its own, its processes can be found even after their parents have gone.
    const child = spawn(program, args, { env, stdio: "inherit", detached: true });
    pid = child.pid;
    const [code, signal] = await once(child, "exit");
    if (pid && !job.check()) await endLeftovers(pid);
    await termination?.done;
    return { code: code ?? exitCodeOf(signal), cancelledBy };
  } catch (error) {
    return failToStart(program, error as NodeJS.ErrnoException);
  } finally {
    job.signal.removeEventListener("abort", endTree);
    for (const signal of signals) process.off(signal, onSignal);
  }
}
