import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { PROMPT_CHANNEL, type Prompt } from "./bus.ts";
import { type WatchRequests, watchCurrentPi } from "./current-pi.ts";
import { watchOldPi } from "./old-pi.ts";

/** Pi tells an extension no version, but `appendUsage` came with 1.8. */
export const isCurrentPi = (pi: ExtensionAPI) => "appendUsage" in pi;

/**
 * Turns Pi's hooks into whole requests, which last through retries, compaction, steering and
 * follow-ups. Its handlers run ahead of those that the caller registers afterwards.
 */
export const watchRequests: WatchRequests = (pi, listener) => {
  pi.on("input", (event, ctx) => {
    const prompt: Prompt = { event, ctx };
    if (event.source !== "extension") pi.events.emit(PROMPT_CHANNEL, prompt);
    return prompt.turn;
  });
  return (isCurrentPi(pi) ? watchCurrentPi : watchOldPi)(pi, listener);
};
