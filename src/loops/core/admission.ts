import type { TriggerPayload } from "./payload.ts";

const EVENT_IDS_KEPT = 128;
export const MAX_ACTIVE_TRIGGERS = 64;

/** One current and one pending. */
const DELIVERIES_PER_TRIGGER = 2;

export interface Delivery extends TriggerPayload {
  project: string;
}

/** `coalesced`: a pending run, which starts after this event, stands for it. */
export type Admitted = "current" | "pending" | "coalesced" | "duplicate" | "full";

export interface Admission {
  /** A delivery that is `current` or `pending` keeps its place until it is finished or withdrawn. */
  admit(delivery: Delivery): Admitted;
  isCurrent(delivery: Delivery): boolean;
  finish(delivery: Delivery): void;
  /** For a delivery that never ran, so its event and those merged into it may be sent again. */
  withdraw(delivery: Delivery): void;
}

const keyOf = ({ project, triggerId }: Delivery) => `${triggerId} ${project}`;

/** Bounds what events can ask for. Give it confirmed triggers only: it keeps event IDs for each. */
export function createAdmission(): Admission {
  const seen = new Map<string, (string | undefined)[]>();
  const active = new Map<string, Delivery[]>();
  /** The IDs of the events that a delivery stands for besides its own. */
  const merged = new WeakMap<Delivery, (string | undefined)[]>();

  function finish(delivery: Delivery): void {
    const key = keyOf(delivery);
    const rest = active.get(key)?.filter((other) => other !== delivery) ?? [];
    if (rest.length > 0) active.set(key, rest);
    else active.delete(key);
  }

  return {
    admit(delivery) {
      const key = keyOf(delivery);
      const eventIds = seen.get(key) ?? [];
      const ahead = active.get(key) ?? [];
      if (eventIds.includes(delivery.eventId)) return "duplicate";
      if (ahead.length === 0 && active.size >= MAX_ACTIVE_TRIGGERS) return "full";
      if (delivery.eventId) seen.set(key, [...eventIds, delivery.eventId].slice(-EVENT_IDS_KEPT));
      const pending = ahead[DELIVERIES_PER_TRIGGER - 1];
      if (pending) {
        merged.set(
          pending,
          [...(merged.get(pending) ?? []), delivery.eventId].filter(Boolean).slice(-EVENT_IDS_KEPT),
        );
        return "coalesced";
      }
      active.set(key, [...ahead, delivery]);
      return ahead.length === 0 ? "current" : "pending";
    },
    isCurrent: (delivery) => active.get(keyOf(delivery))?.[0] === delivery,
    finish,
    withdraw(delivery) {
      const key = keyOf(delivery);
      const unrun = [delivery.eventId, ...(merged.get(delivery) ?? [])];
      seen.set(key, seen.get(key)?.filter((eventId) => !unrun.includes(eventId)) ?? []);
      finish(delivery);
    },
  };
}
