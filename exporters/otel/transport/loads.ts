// A load is the batches that share one upload.
import type { Entry } from "./entry.ts";

export type Load = Entry[];

/** After this many faults a batch goes alone, so that it takes no other down with it. */
export const FAULTS_TO_GO_ALONE = 2;

const faultsOf = ({ marks }: Entry) => marks.faults ?? 0;
const goesAlone = (entry: Entry) => faultsOf(entry) >= FAULTS_TO_GO_ALONE;

/** Loads of up to `most` items, in order. A larger batch is a load by itself. */
export function pack(entries: readonly Entry[], most: number): Load[] {
  const loads: Load[] = [];
  let room = -1;
  for (const entry of entries.filter((entry) => !goesAlone(entry))) {
    if (entry.count > room) {
      loads.push([]);
      room = most;
    }
    loads.at(-1)?.push(entry);
    room -= entry.count;
  }
  const worstLast = entries.filter(goesAlone).sort((a, b) => faultsOf(a) - faultsOf(b));
  return [...loads, ...worstLast.map((entry) => [entry])];
}

/** Two halves, or one where there is nothing to divide. */
export function halve<Item>(items: Item[]): Item[][] {
  const middle = Math.ceil(items.length / 2);
  return items.length > 1 ? [items.slice(0, middle), items.slice(middle)] : [items];
}
