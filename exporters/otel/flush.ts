import { processWide } from "../../src/support/process-wide.ts";

/** Leaves room for Pi's own shutdown within the two seconds that an exit may be delayed. */
export const FLUSH_MS = 1800;

const flushers = processWide("flushers", () => new Set<(withinMs: number) => Promise<void>>());

export function onFlush(flusher: (withinMs: number) => Promise<void>): void {
  flushers.add(flusher);
}

/** Sends the telemetry of every session in this process. What misses `withinMs` waits on disk. Never rejects. */
export async function flushTelemetry(withinMs = FLUSH_MS): Promise<void> {
  await Promise.allSettled([...flushers].map((flush) => flush(withinMs)));
}
