// What the CLI's own session does to the process. No other session gets here.
import { flushTelemetry } from "../../exporters/otel/flush.ts";
import { attempt } from "../support/attempt.ts";
import { processWide } from "../support/process-wide.ts";

/** The spans are on disk by now, so this only saves them a wait for the next Pi. */
const HURRIED_FLUSH_MS = 200;

const exit = processWide<{ code?: number }>("exit", () => ({}));

/** Pi overwrites `process.exitCode`, but an `exit` listener has the last word. A signal's code stands. */
export function exitWith(code: number): void {
  if (exit.code === undefined) {
    process.on("exit", (pisCode) => {
      if (pisCode <= 128) process.exitCode = exit.code;
    });
  }
  exit.code = Math.max(exit.code ?? 0, code);
}

/** Pi has turned `process.stdout.write` to stderr, to keep stdout for its own answer. */
export function printAnswer(text: string): void {
  Object.getPrototypeOf(process.stdout).write.call(process.stdout, `${text}\n`);
}

/** Node waits at exit for its threads, and one that reads a named pipe or a dead mount never returns. */
function leaveBlockedThreads(): void {
  if (!process.getActiveResourcesInfo().some((resource) => /^(FSReq|GetAddrInfo)/.test(resource))) return;
  // Before Node 22.15 there is no way out that keeps the exit code.
  const { execve } = process as { execve?(file: string, args: string[]): never };
  attempt(() => execve?.("/bin/sh", ["sh", "-c", `exit ${exit.code}`]));
  process.kill(process.pid, "SIGKILL");
}

export async function exitNow(): Promise<void> {
  await flushTelemetry(HURRIED_FLUSH_MS);
  process.on("exit", leaveBlockedThreads);
  process.exit();
}

/** Calls `close` when a signal or an exit is about to end the process. Gives the function that stops watching. */
export function watchTermination({ close, reopen }: { close(): void; reopen(): void }): () => void {
  // Pi shuts down on the other signals, but dies of this one without telling extensions.
  async function onInterrupt(): Promise<void> {
    close();
    await flushTelemetry(HURRIED_FLUSH_MS);
    process.kill(process.pid, "SIGINT");
    // Another listener hears it only if the event loop turns, and may choose to let Pi live.
    setTimeout(reopen, HURRIED_FLUSH_MS);
  }

  const listeners = Object.entries({ SIGINT: onInterrupt, SIGTERM: close, SIGHUP: close, exit: close });
  const emitter: NodeJS.EventEmitter = process;
  for (const [event, listener] of listeners) emitter.prependListener(event, listener);
  // Later, since signal-exit kills the process when it finds its listener is the only one left.
  return () =>
    queueMicrotask(() => {
      for (const [event, listener] of listeners) emitter.off(event, listener);
    });
}
