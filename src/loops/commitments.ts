import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** Pi says nothing when a prompt is refused or a session switch is cancelled. */
export const LONGEST_PREPARATION_MS = 30_000;

/** Nor, before 1.11.0, when a summary fails. */
const LONGEST_SUMMARY_MS = 180_000;

export interface Commitments {
  /** The owner's prompt, or a session, is about to start. */
  isPreparing(): boolean;
  /** A compaction or a branch summary is being written. */
  isSummarizing(): boolean;
  /** A request has started or settled, so what came before it is over. */
  clear(): void;
}

/** Watches for what Pi is busy with while `ctx.isIdle()` may still be true. */
export function watchCommitments(pi: ExtensionAPI): Commitments {
  let preparingUntil = 0;
  let summary: { signal: AbortSignal; until: number } | undefined;

  function prepare(): void {
    preparingUntil = performance.now() + LONGEST_PREPARATION_MS;
  }

  function summarize(signal: AbortSignal): void {
    summary = { signal, until: performance.now() + LONGEST_SUMMARY_MS };
  }

  function endSummary(): void {
    summary = undefined;
  }

  function clear(): void {
    preparingUntil = 0;
    endSummary();
  }

  pi.on("input", ({ source }, ctx) => {
    if (source !== "extension" && ctx.isIdle()) prepare();
  });
  pi.on("session_before_switch", prepare);
  pi.on("session_before_fork", prepare);
  pi.on("session_start", prepare);
  // The first hook after every extension's `session_start`.
  pi.on("resources_discover", clear);

  pi.on("session_before_compact", ({ signal }) => summarize(signal));
  pi.on("session_before_tree", ({ signal, preparation }) => {
    if (preparation.userWantsSummary) summarize(signal);
  });
  pi.on("session_compact", endSummary);
  pi.on("session_compact_failed", endSummary);
  pi.on("session_tree", endSummary);

  return {
    isPreparing: () => performance.now() < preparingUntil,
    isSummarizing: () =>
      summary !== undefined && !summary.signal.aborted && performance.now() < summary.until,
    clear,
  };
}
