import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { type WatchRequests, watchCurrentPi } from "./current-pi.ts";
import { watchOldPi } from "./old-pi.ts";

/** Pi tells an extension no version, but `appendUsage` came with 1.8. */
export const isCurrentPi = (pi: ExtensionAPI) => "appendUsage" in pi;

/**
 * Turns Pi's hooks into whole requests, which last through retries, compaction, steering and
 * follow-ups. Its handlers run ahead of those that the caller registers afterwards.
 */
export const watchRequests: WatchRequests = (pi, listener) =>
  (isCurrentPi(pi) ? watchCurrentPi : watchOldPi)(pi, listener);
