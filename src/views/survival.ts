export interface Observation {
  ms: number;
  /** False if the request was cut short, so that it would have taken `ms` or longer. */
  finished: boolean;
}

/**
 * The time within which `share` of requests finish, by the Kaplan-Meier estimate.
 * Nothing if too many were cut short for the data to reach that share.
 */
export function timeToFinish(observations: readonly Observation[], share: number): number | undefined {
  const sorted = observations.toSorted((a, b) => a.ms - b.ms || Number(b.finished) - Number(a.finished));
  let stillRunning = 1;
  for (const [index, { ms, finished }] of sorted.entries()) {
    if (!finished) continue;
    stillRunning *= 1 - 1 / (sorted.length - index);
    if (stillRunning <= 1 - share + 1e-9) return ms;
  }
  return undefined;
}
