import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { attempt } from "../support/attempt.ts";
import { isPiCli, trackMainSession } from "./cli.ts";

export type Extension = (pi: ExtensionAPI) => void;

interface Arrival {
  /** Which copy of the package is loading, or that a host made the extension. */
  origin: string;
  options: object;
  redundant: boolean;
}

/**
 * Makes an extension that loads once per session, however many copies are installed.
 * A later copy hands its options to the first, so `setUp` must read them when it needs them.
 */
export function defineExtension<Options extends object>(
  name: string,
  setUp: (pi: ExtensionAPI, options: Partial<Options>) => void,
): { installed: Extension; withOptions(options?: Partial<Options>): Extension } {
  const channel = `turn-budget:loading:${name}`;

  function load(pi: ExtensionAPI, origin: string, options: Partial<Options>): void {
    const arrival: Arrival = { origin, options, redundant: false };
    pi.events.emit(channel, arrival);
    if (arrival.redundant) return;

    const unsubscribe = pi.events.on(channel, (data) => {
      const later = data as Arrival;
      // A host may reuse one bus for many sessions, so there the same origin means another session.
      const sameSession = isStillLoading(pi) && (isPiCli() || later.origin !== origin);
      if (!sameSession) return;
      Object.assign(options, later.options);
      later.redundant = true;
    });
    pi.on("session_start", unsubscribe);
    pi.on("before_agent_start", unsubscribe);
    pi.on("session_shutdown", unsubscribe);
    setUp(pi, options);
    trackMainSession(pi);
  }

  return {
    installed: (pi) => load(pi, import.meta.url, {}),
    withOptions: (options) => (pi) => load(pi, "host", { ...options }),
  };
}

/** Registration works from the start; actions throw until a session is bound. Stale, both throw. */
function isStillLoading(pi: ExtensionAPI): boolean {
  const registers = attempt(() => [pi.getFlag("")]) !== undefined;
  return registers && attempt(() => pi.getActiveTools()) === undefined;
}
