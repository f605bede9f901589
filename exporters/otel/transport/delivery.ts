// One round's uploads to one collector: what is retried, what is divided, and what is blamed.
import { setTimeout as sleep } from "node:timers/promises";
import type { Target } from "../target.ts";
import type { Account } from "./account.ts";
import { type Batch, parseBatch } from "./batch.ts";
import { countItems, type Entry, type Marks } from "./entry.ts";
import { FAULTS_TO_GO_ALONE, halve, type Load, pack } from "./loads.ts";
import type { Outbox } from "./outbox.ts";
import { post } from "./post.ts";
import type { Result } from "./result.ts";
import type { Round } from "./schedule.ts";

const FIRST_BACKOFF_MS = 100;
const FIRST_REST_MS = 60_000;
const LONGEST_REST_MS = 86_400_000;

/** With one bad batch, a load and one of its halves fail. A third failure in a row is the collector's. */
const FAILURES_IN_A_ROW = 3;

/** What a process knows of one collector. */
export interface Route {
  target: Target;
  account: Account;
  itemsPerLoad: number;
  sent: number;
  dropped: number;
  last?: Result;
  /** How long the last accepted upload took. */
  latencyMs: number;
  heldUntil: number;
}

export type Warn = (kind: string, text: string) => void;

const backoffMs = (failures: number) =>
  failures && FIRST_BACKOFF_MS * 2 ** (failures - 1) * (1 - Math.random() / 4);

export function startDelivery(route: Route, outbox: Outbox, round: Round, warn: Warn) {
  const { target } = route;
  /** The batches that were tried and still wait, each with its last result. */
  const failed = new Map<Entry, Result & { alone: boolean }>();
  const blamed = new Set<Entry>();
  let accepted = false;

  function claimAndRead(load: Load, into: Map<Entry, Batch>): Batch[] {
    for (const entry of load.filter((entry) => outbox.claim(entry, target.timeoutMs))) {
      const text = outbox.read(entry);
      const batch = text === undefined ? undefined : parseBatch(text, outbox.isOwn(entry));
      if (batch) {
        into.set(entry, batch);
      } else if (text === undefined) {
        outbox.putBack(entry);
        warn("unreadable", "A file in the outbox cannot be read. It is left there.");
      } else if (outbox.remove(entry)) {
        route.dropped += entry.count;
        warn("damaged", "A damaged file in the outbox was dropped.");
      }
    }
    return [...into.values()];
  }

  function remove(entry: Entry): void {
    outbox.remove(entry);
    failed.delete(entry);
  }

  /** A batch is blamed once a round, however often its load is divided. */
  function blame(entry: Entry, { kind }: Result, alone: boolean): Marks {
    const suspect = ["too large", "bad data", "server error", "unanswered"].includes(kind);
    if (!suspect && !(kind === "busy" && accepted)) return {};
    const faults = (entry.marks.faults ?? 0) + (blamed.has(entry) ? 0 : 1);
    blamed.add(entry);
    const restMs = Math.min(FIRST_REST_MS * 4 ** (faults - FAULTS_TO_GO_ALONE), LONGEST_REST_MS);
    return { faults, restsUntil: alone && faults >= FAULTS_TO_GO_ALONE ? Date.now() + restMs : 0 };
  }

  function succeed(entries: Entry[], { rejected = 0, explanation }: Result): void {
    const count = countItems(entries);
    const lost = Math.min(count, rejected);
    entries.forEach(remove);
    accepted = true;
    route.sent += count - lost;
    route.dropped += lost;
    if (lost > 0) warn("rejected", `${explanation} That data is dropped.`);
  }

  /** Stores a batch's spans again as two batches. */
  function divide(entry: Entry, batch: Batch): Load[] {
    const loads = halve(batch.spans ?? []).map((spans) => [
      outbox.add("traces", route.account, { ...batch, spans }),
    ]);
    remove(entry);
    return loads;
  }

  /** Uploads `load` once. `parts` is what remains of it, in the loads to try next. */
  async function upload(load: Load): Promise<{ result?: Result; parts: Load[] }> {
    const batches = new Map<Entry, Batch>();
    const startedAt = performance.now();
    const result = await post(target, () => claimAndRead(load, batches), round);
    if (!result) return { parts: [] };
    route.last = result;
    if (result.retryAfterMs) route.heldUntil = Date.now() + result.retryAfterMs;

    const entries = [...batches.keys()];
    if (result.kind === "accepted") {
      route.latencyMs = performance.now() - startedAt;
      succeed(entries, result);
      return { result, parts: [] };
    }
    const alone = entries.length === 1;
    const [only] = batches;
    if (result.kind === "too large" && alone && only && only[0].count > 1)
      return { result, parts: divide(...only) };

    for (const entry of entries.length > 0 ? entries : load) failed.set(entry, { ...result, alone });
    for (const entry of entries)
      outbox.putBack(entry, { ...blame(entry, result, alone), heldUntil: route.heldUntil });
    return { result, parts: result.kind === "throttled" ? [entries] : halve(entries) };
  }

  /** Sends `entries` until none is left, the collector fails them all alike, or the time is up. */
  async function send(entries: Entry[], hasTime: Round["hasTime"]): Promise<void> {
    const queue = pack(entries, route.itemsPerLoad);
    let [retries, failures] = [0, 0];
    for (let load = queue.shift(); load && (accepted || failures < FAILURES_IN_A_ROW); load = queue.shift()) {
      const pauseMs = Math.max(backoffMs(retries), route.heldUntil - Date.now());
      if (!hasTime(pauseMs, route.latencyMs)) return;
      if (pauseMs > 0) await sleep(pauseMs, undefined, { ref: false, signal: round.cutoff }).catch(() => {});
      if (round.cutoff.aborted) return;

      const { result, parts } = await upload(load);
      switch (result?.kind) {
        case undefined:
        case "accepted":
          [retries, failures] = [0, 0];
          break;
        case "busy":
        case "throttled":
          retries++;
          queue.push(...parts);
          break;
        case "too large":
          if (parts.length > 1) queue.unshift(...parts);
          else failures++;
          break;
        case "bad data":
        case "server error":
          failures++;
          if (parts.length > 1) queue.push(...parts);
          break;
        default:
          return;
      }
    }
  }

  return { send, failed, hasAccepted: () => accepted };
}
