import { debug } from "../../../src/support/attempt.ts";
import { LONGEST_TIMER_MS } from "../variables.ts";
import type { PostOptions } from "./post.ts";

const BETWEEN_ROUNDS_MS = 1000;

/** A longer pause is left to a later round, since a flush waits for the rounds under way. */
const BACKGROUND_PAUSE_MS = 1000;

/** A flush gives others' backlog this long, and one round trip more. */
const BACKLOG_AT_EXIT_MS = 300;

export interface Effort {
  /** Sends all of the backlog, and the batches that are resting after a failure. */
  insist?: boolean;
  /** Also sends what was stored for another URL or under other headers. */
  anyAccount?: boolean;
}

export interface Round extends PostOptions, Effort {
  /** Whether an upload that starts after `pauseMs` and takes about `latencyMs` is worth starting. */
  hasTime(pauseMs: number, latencyMs: number): boolean;
  hasTimeForBacklog: Round["hasTime"];
}

export interface Schedule {
  /** There is something to send. Returns at once, and never keeps the process alive. */
  soon(): void;
  /** Sends now. Whatever is still under way after `withinMs` is cut off, and stays in the outbox. */
  flush(withinMs: number, effort?: Effort): Promise<void>;
  /** Whether a round is due or under way. */
  isBusy(): boolean;
}

export interface ScheduleOptions {
  /** Lets the spans that end just after a request share its upload. */
  gatherMs: number;
  /** How long a connection may take to open while no one waits for it. */
  connectMs: number;
}

export function createSchedule(
  run: (round: Round) => Promise<void>,
  { gatherMs, connectMs }: ScheduleOptions,
): Schedule {
  const underWay = new Set<Promise<void>>();
  const flushes = new Set<{ endsAt: number; backlogEndsAt: number }>();
  let cutoff = new AbortController();
  let lastRoundAt = Number.NEGATIVE_INFINITY;
  let timer: NodeJS.Timeout | undefined;
  let due = false;

  function hasTime(pauseMs: number, latencyMs: number): boolean {
    if (flushes.size === 0) return pauseMs <= BACKGROUND_PAUSE_MS;
    return (
      pauseMs === 0 || [...flushes].every(({ endsAt }) => performance.now() + pauseMs + latencyMs < endsAt)
    );
  }

  function hasTimeForBacklog(pauseMs: number, latencyMs: number): boolean {
    const startsAt = performance.now() + pauseMs;
    // An upload that is cut off may arrive all the same, and then arrives twice.
    const fits = [...flushes].every(
      ({ endsAt, backlogEndsAt }) =>
        startsAt < backlogEndsAt + latencyMs && startsAt + 1.5 * latencyMs < endsAt,
    );
    return fits && hasTime(pauseMs, latencyMs);
  }

  function startRound(effort?: Effort): void {
    clearTimeout(timer);
    timer = undefined;
    due = false;
    lastRoundAt = performance.now();
    const limits = { cutoff: cutoff.signal, connectMs: flushes.size > 0 ? LONGEST_TIMER_MS : connectMs };
    const round = run({ ...effort, ...limits, hasTime, hasTimeForBacklog })
      .catch((error) => debug("%o", error))
      .finally(() => {
        underWay.delete(round);
        if (due) soon();
      });
    underWay.add(round);
  }

  function soon(): void {
    due = true;
    if (underWay.size > 0) return;
    const waitMs = Math.max(gatherMs, lastRoundAt + BETWEEN_ROUNDS_MS - performance.now());
    timer ??= setTimeout(startRound, waitMs).unref();
  }

  function cutOff(): void {
    cutoff.abort();
    cutoff = new AbortController();
  }

  async function flush(withinMs: number, effort?: Effort): Promise<void> {
    const now = performance.now();
    const limits = {
      endsAt: now + withinMs,
      backlogEndsAt: now + (effort?.insist ? withinMs : BACKLOG_AT_EXIT_MS),
    };
    const deadline = setTimeout(cutOff, Math.min(withinMs, LONGEST_TIMER_MS));
    flushes.add(limits);
    // Beside a round that is under way, not after it: a slow collector leaves time for one trip.
    startRound(effort);
    await Promise.allSettled(underWay);
    clearTimeout(deadline);
    flushes.delete(limits);
  }

  return { soon, flush, isBusy: () => due || underWay.size > 0 };
}
