import { plural } from "../../../src/views/format.ts";
import type { ExportConfig } from "../config.ts";
import { displayUrl, type Signal } from "../target.ts";
import { accountOf } from "./account.ts";
import { type Route, startDelivery, type Warn } from "./delivery.ts";
import { countItems, type Entry } from "./entry.ts";
import { OUTBOX_LIMITS, type Outbox, overflow } from "./outbox.ts";
import type { Round } from "./schedule.ts";

const REPORTS_PER_LOAD = 128;

const GRACE_MS = 7 * 86_400_000;

const isAged = ({ createdAt }: Entry) => Date.now() - createdAt > OUTBOX_LIMITS.ageMs;

const KEPT = "The data is kept, to be sent later.";

/** Spans, or reports of metrics. */
export interface Waiting {
  /** What these settings may send. */
  waiting: number;
  /** What was stored for another URL or under other headers. */
  stranded: number;
}

export interface Sender {
  routes: Partial<Record<Signal, Route>>;
  /** Sends what is due, and keeps the outbox within its limits. Rounds may overlap. */
  round(round: Round): Promise<void>;
  count(route: Route): Waiting;
}

/** Moves batches from the outbox to their collectors. */
export function createSender(outbox: Outbox, config: ExportConfig, project: string, warn: Warn): Sender {
  const all = config.targets.map((target): Route => {
    const itemsPerLoad = target.signal === "traces" ? config.spansPerBatch : REPORTS_PER_LOAD;
    return {
      target,
      account: accountOf(target, project),
      itemsPerLoad,
      sent: 0,
      dropped: 0,
      latencyMs: 0,
      heldUntil: 0,
    };
  });
  const routes: Sender["routes"] = Object.fromEntries(all.map((route) => [route.target.signal, route]));

  const maySend = (entry: Entry) => routes[entry.signal]?.account.maySend(entry) ?? false;

  function drop(entry: Entry, kind: string, why: string): void {
    if (!outbox.remove(entry)) return;
    const route = routes[entry.signal];
    if (route) route.dropped += entry.count;
    warn(kind, why);
  }

  function dropAged(entry: Entry): void {
    drop(entry, "age", "Data that could not be sent for 30 days was dropped from the outbox.");
  }

  /** After a long absence, the project whose data this is may be the next to be opened. */
  function letExpire(entry: Entry): void {
    const { expiresAt } = entry.marks;
    if (!expiresAt) outbox.putBack(entry, { expiresAt: Date.now() + GRACE_MS });
    else if (expiresAt < Date.now()) dropAged(entry);
  }

  async function serve(route: Route, entries: Entry[], round: Round): Promise<void> {
    const { send, failed, hasAccepted } = startDelivery(route, outbox, round, warn);
    const wasHealthy = route.last?.kind === "accepted";
    const held = entries.filter((entry) => entry.marks.heldUntil && route.account.owns(entry));
    route.heldUntil = Math.max(route.heldUntil, ...held.map(({ marks }) => Number(marks.heldUntil)));

    const suspects = entries.filter(
      ({ marks }) => marks.faults && (round.insist || Date.now() > (marks.restsUntil ?? 0)),
    );
    const sound = entries.filter(({ marks }) => !marks.faults);
    const backlog = sound.filter((entry) => !outbox.isOwn(entry));
    // Side by side, as a slow collector leaves time for one trip.
    await Promise.all([
      send(sound.filter(outbox.isOwn), round.hasTime),
      send(backlog, round.hasTimeForBacklog),
    ]);
    // A collector that was too slow to answer may have kept its copy, so it gets another only once it is well.
    if (round.insist || hasAccepted() || (wasHealthy && failed.size === 0))
      await send(suspects, round.hasTimeForBacklog);

    for (const [entry, { kind, explanation, alone }] of failed) {
      // A collector that takes nothing at all is more likely the wrong one than right about the data.
      const unwanted =
        alone && (kind === "bad data" || kind === "too large") && (wasHealthy || hasAccepted());
      if (unwanted) drop(entry, "unwanted", `${explanation} That data is dropped.`);
      else if (kind !== "no metrics") warn(kind, `${explanation} ${KEPT}`);
    }
    const kinds = new Set([...failed.values()].map(({ kind }) => kind));
    const heldUntil = route.heldUntil > Date.now() ? route.heldUntil : 0;
    if (heldUntil && entries.length > 0)
      warn("throttled", `${displayUrl(route.target)} has asked for a pause. ${KEPT}`);
    if (kinds.has("credentials"))
      for (const entry of entries.filter(route.account.owns)) outbox.putBack(entry, { refused: 1 });
    // Only new batches are still claimed.
    for (const entry of entries.filter(({ claim }) => claim)) outbox.putBack(entry, { heldUntil });
    if (failed.size > 0) (hasAccepted() ? [...failed.keys()] : entries).filter(isAged).forEach(dropAged);
  }

  function announce(stranded: Entry[]): void {
    const parts = all.flatMap(({ target: { signal } }) => {
      const count = countItems(stranded.filter((entry) => entry.signal === signal));
      return count > 0 ? [plural(count, signal === "traces" ? "span" : "metric report")] : [];
    });
    if (parts.length === 0) return;
    warn(
      "stranded",
      `The outbox holds ${parts.join(" and ")} for another endpoint or other headers. To send them under the current settings, use /budget-export resend in Pi or pi-turn-budget export resend.`,
    );
  }

  return {
    routes,
    async round(round) {
      const listed = outbox.list();
      const free = listed.filter(outbox.isFree);
      const isOurs = (entry: Entry) => (round.anyAccount ? entry.signal in routes : maySend(entry));
      const ours = (signal: Signal) => free.filter((entry) => entry.signal === signal && isOurs(entry));
      const stranded = free.filter((entry) => !isOurs(entry));
      stranded.filter(isAged).forEach(letExpire);
      announce(stranded.filter(({ marks }) => !marks.expiresAt || marks.expiresAt > Date.now()));

      await Promise.all(all.map((route) => serve(route, ours(route.target.signal), round)));

      // Until it has taken traces, the URL may be wrong or its server away, and the metrics wait.
      if (routes.metrics?.last?.kind === "no metrics" && routes.traces?.last?.kind === "accepted")
        ours("metrics").filter(maySend).forEach(outbox.remove);
      if (overflow(listed, outbox.isFree).length === 0) return;
      for (const entry of overflow(outbox.list(), outbox.isFree))
        drop(entry, "overflow", "The outbox is past its size limit, so its oldest data was dropped.");
    },
    count({ target }) {
      const entries = outbox.list().filter(({ signal }) => signal === target.signal);
      return {
        waiting: countItems(entries.filter(maySend)),
        stranded: countItems(entries.filter((entry) => !maySend(entry) && outbox.isFree(entry))),
      };
    },
  };
}
