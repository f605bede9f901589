import type { Runtime } from "../../src/index.ts";

export const EPOCH = Date.UTC(2030, 0, 1);

/** A clock that moves only when told to. */
export function fakeRuntime() {
  const timers = new Set<{ at: number; action(): void }>();
  let now = 0;
  let wallOffset = EPOCH;
  let ids = 0;

  const runtime: Runtime = {
    now: () => now,
    wallNow: () => Math.floor(now) + wallOffset,
    after(ms, action) {
      const timer = { at: now + ms, action };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    newId: () => `id-${++ids}`,
    packageVersion: "1.2.3",
  };

  function fire(timer: { at: number; action(): void }): void {
    timers.delete(timer);
    timer.action();
  }

  return {
    ...runtime,
    pendingTimers: () => timers.size,
    /** Time passes and timers fire. */
    advance(ms: number) {
      const end = now + ms;
      const earliest = () => [...timers].sort((a, b) => a.at - b.at)[0];
      for (let next = earliest(); next && next.at <= end; next = earliest()) {
        now = Math.max(now, next.at);
        fire(next);
      }
      now = end;
    },
    /** Time passes with the event loop blocked. */
    block(ms: number) {
      now += ms;
    },
    /** Node's timers can fire a little early. */
    fireEarly() {
      for (const timer of [...timers]) fire(timer);
    },
    stepWallClock(ms: number) {
      wallOffset += ms;
    },
  };
}
