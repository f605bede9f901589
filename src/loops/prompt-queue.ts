import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { attempt } from "../support/attempt.ts";

const POLL_MS = 25;

export interface PromptQueue {
  readonly length: number;
  /** Resolves once the earlier prompts have gone, and this one is no longer held. */
  wait(isHeld: () => boolean): Promise<void>;
}

/** The owner's prompts that wait for a trigger's run, in the order in which they came. */
export function queuePrompts(pi: ExtensionAPI): PromptQueue {
  let last = Promise.resolve();
  let length = 0;
  let leaving = false;

  // While the run still lasts, so that Pi refuses them aloud. In the next session they would vanish.
  async function letAllGo(): Promise<void> {
    leaving = true;
    if (length > 0) await last.then(() => sleep(POLL_MS));
    leaving = false;
  }
  pi.on("session_before_switch", letAllGo);
  pi.on("session_before_fork", letAllGo);

  return {
    get length() {
      return length;
    },
    wait(isHeld) {
      if (leaving) return Promise.resolve();
      length++;
      last = last.then(async () => {
        // The pause lets the prompt before this one get under way.
        do await sleep(POLL_MS);
        while (!leaving && attempt(isHeld));
        length--;
      });
      return last;
    },
  };
}
