// What this package says and hears on `pi.events`.
import type { ExtensionAPI, ExtensionContext, InputEvent } from "@earendil-works/pi-coding-agent";
import { ACTIVITY_CHANNEL } from "../contract/activity.ts";
import type { Observer, Tracing } from "../core/observer.ts";
import { processWide } from "../support/process-wide.ts";

/** The turn budget passes a draft here before it makes a request, for the others to fill in at once. */
export const DRAFT_CHANNEL = "turn-budget:draft";

export interface RequestDraft {
  readonly sessionId: string;
  readonly byOwner: boolean;
  correlationId?: string;
  tracing?: Tracing;
}

/** An owner's prompt passes here before it is taken for a request, and waits for `turn` if that is filled in. */
export const PROMPT_CHANNEL = "turn-budget:prompt";

export interface Prompt {
  readonly event: InputEvent;
  readonly ctx: ExtensionContext;
  turn?: Promise<void>;
}

/** The events and records on the bus that came from a request of this package, and not from another emitter. */
export const ownMessages = processWide("own-messages", () => new WeakSet<object>());

/** Puts a request's records and v1 events on the bus. */
export function announceOn(pi: ExtensionAPI): Observer {
  function emit(channel: string, message: object): void {
    ownMessages.add(message);
    pi.events.emit(channel, message);
  }
  return {
    onRecord: (record) => emit(ACTIVITY_CHANNEL, record),
    onEvent: (event) => emit(event.eventType, event),
  };
}

/** `pi.events.on` for the life of this session. 0.73.1 would keep the listener across a reload. */
export function listen(pi: ExtensionAPI, channel: string, listener: (data: unknown) => void): void {
  const unsubscribe = pi.events.on(channel, listener);
  // Later, so that it still hears what the other extensions say as they shut down.
  pi.on("session_shutdown", ({ reason }) => {
    if (reason !== "quit") setImmediate(unsubscribe);
  });
}
