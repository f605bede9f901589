import type { RequestResult, StopReason } from "../contract/activity.ts";
import { addUsage, type CallKey, type Limits, noSpend, type Spend } from "./limits.ts";

/** What a scope allows the scopes inside it, in a form that holds in any process. */
export interface Terms {
  /** Unix time in milliseconds. */
  deadlineAt?: number;
  budgetMs?: number;
  limits: Limits;
  ending?: StopReason;
}

/** A request makes itself known to all that enclose it when it starts, and again with its result. */
export interface RequestNote {
  requestId: string;
  name: string;
  /** Unix time in milliseconds. */
  startedAt: number;
  correlationId?: string;
  /** The nearest request around it, and the step of that one which started it, where that is known. */
  parentId?: string;
  parentStepId?: number;
  result?: RequestResult;
}

export type Entry =
  /** `by` is the request that spent it. */
  | { spent: Partial<Spend>; by?: string }
  /** Counts one call, unless `limit` calls have been counted. */
  | { claim: CallKey; limit?: number }
  | { terms: Terms }
  | { request: RequestNote }
  /** A job inside ran out of time, perhaps with no request to say so. */
  | { stopped: "time" };

/** A file that several processes share. It passes all their entries to `apply`, in one order. */
export interface Journal {
  readonly path: string;
  /** Why what others spend cannot be known, if it cannot. */
  readonly fault?: string;
  write(entry: Entry): boolean;
  read(): void;
  /** Makes the file now, instead of waiting for another process to make it. */
  open(): void;
}

/** What a scope and all inside it have spent. */
export class Ledger {
  spent = noSpend();
  terms?: Terms;
  /** How many requests inside have started and not ended. */
  running = 0;
  journal?: Journal;
  /** Hears every entry, whoever made it. */
  onEntry?: (entry: Entry) => void;

  /** False if the entry is a claim that came too late. */
  record(entry: Entry): boolean {
    return this.journal ? this.journal.write(entry) : this.apply(entry);
  }

  /** Takes in what other processes have recorded. */
  sync(): void {
    this.journal?.read();
  }

  apply(entry: Entry): boolean {
    const { spent } = this;
    if ("claim" in entry) {
      if (entry.limit !== undefined && spent[entry.claim] >= entry.limit) return false;
      spent[entry.claim]++;
    } else if ("spent" in entry) {
      addUsage(spent, entry.spent);
      spent.toolCalls += entry.spent.toolCalls ?? 0;
      spent.modelCalls += entry.spent.modelCalls ?? 0;
    } else if ("terms" in entry) {
      this.terms = entry.terms;
    } else if ("request" in entry && entry.request.result?.stopReason !== "refused") {
      this.running += entry.request.result ? -1 : 1;
    }
    this.onEntry?.(entry);
    return true;
  }
}
