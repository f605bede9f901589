import { debuglog } from "node:util";

/** Writes to stderr under `NODE_DEBUG=pi-turn-budget`. */
export const debug = debuglog("pi-turn-budget");

/** For work that must never break a request: a write to disk, a listener, a `ctx` that may be stale. */
export function attempt<Result>(action: () => Result): Result | undefined {
  try {
    return action();
  } catch (error) {
    debug("%o", error);
    return undefined;
  }
}
