import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { registerTextTool } from "../pi/tools.ts";
import { attempt } from "../support/attempt.ts";
import { parseTriggerPayload } from "./core/payload.ts";
import type { Relay } from "./relay.ts";
import type { Runner } from "./runner.ts";
import type { Store } from "./store.ts";

export const TOOL_NAME = "pi_loops";

/** Gives the function that offers the tool to the model if a trigger is enabled, or else withdraws it. */
export function manageLoopsTool(pi: ExtensionAPI, store: Store, relay: Relay, runner: Runner): () => void {
  let offered = false;

  const enabledIds = () =>
    (attempt(store.list) ?? []).filter(({ state }) => state === "enabled").map(({ id }) => id);

  function register(): void {
    registerTextTool(pi, {
      name: TOOL_NAME,
      description:
        "Fire a trigger that the user has confirmed. Its stored goal runs after this request ends.",
      properties: { triggerId: { type: "string" } },
      read({ triggerId }) {
        const parsed = parseTriggerPayload({ schemaVersion: 1, triggerId });
        if (!parsed.ok) throw new Error(`${parsed.error}. Enabled: ${enabledIds().join(", ") || "none"}.`);
        return parsed.payload;
      },
      run(payload) {
        if (runner.isUnattended()) throw new Error("Work that a trigger started cannot fire a trigger.");
        const receipt = relay.fire(payload);
        if ("problem" in receipt) throw new Error(receipt.message);
        const verb = receipt.admitted === "coalesced" ? "is already due to run" : "will run";
        return [`${payload.triggerId} ${verb} after this request ends.`];
      },
    });
  }

  return () => {
    const wanted = enabledIds().length > 0;
    // Only a change is acted on, so a tool that the user switched off stays off.
    if (wanted === offered) return;
    offered = wanted;
    const others = pi.getActiveTools().filter((name) => name !== TOOL_NAME);
    if (wanted) register();
    pi.setActiveTools(wanted ? [...others, TOOL_NAME] : others);
  };
}
