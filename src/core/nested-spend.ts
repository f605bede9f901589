import type { Usage } from "../contract/activity.ts";
import type { Entry } from "./ledger.ts";
import { addUsage, noUsage, totalTokens, usageBeyond } from "./limits.ts";
import type { RunningScope } from "./running-scope.ts";

/** The request right below ours that a charge came through, and the step of ours that started it. */
interface Origin {
  child: string;
  step: string;
}

type Charge = Origin & { usage: Usage };

/** Sub-agents that no tool reports must not pile up in a long session. */
const MOST_REMEMBERED = 10_000;

const sum = (charges: Charge[]) => charges.reduce((total, { usage }) => addUsage(total, usage), noUsage());

/** Some tools report a cost alone. */
const isSame = (report: Usage, usage: Usage) =>
  Math.abs(report.usd - usage.usd) < 1e-6 && [0, totalTokens(usage)].includes(totalTokens(report));

/**
 * A nested request charges the ledger itself, and the tool that ran it may then report the same dollars.
 * This remembers the charges until a report has accounted for them.
 */
export class NestedSpend {
  readonly #origins = new Map<string, Origin>();
  #requests: RunningScope[] = [];
  #charges: Charge[] = [];

  /** From now on, what the request's children have charged is taken in before a report is judged. */
  follow(request: RunningScope): void {
    const hasOpenChild = ({ requests }: RunningScope) => [...requests.values()].some(({ result }) => !result);
    for (const { ledger } of this.#requests) ledger.sync();
    // The last one's child may be starting still.
    this.#requests = [
      ...this.#requests.filter((old, index, all) => index === all.length - 1 || hasOpenChild(old)),
      request,
    ];
  }

  /** Takes an entry of the ledger of the request `ownerId`. */
  hear(entry: Entry, ownerId: string): void {
    if ("request" in entry && !entry.request.result) {
      const { requestId, parentId = "", parentStepId } = entry.request;
      const own = { child: requestId, step: `${ownerId}/${parentStepId}` };
      this.#origins.set(requestId, parentId === ownerId ? own : (this.#origins.get(parentId) ?? own));
    } else if ("request" in entry) {
      this.#origins.delete(entry.request.requestId);
    } else if ("spent" in entry && entry.by && entry.by !== ownerId) {
      const origin = this.#origins.get(entry.by) ?? { child: entry.by, step: "" };
      this.#charges.push({ ...origin, usage: addUsage(noUsage(), entry.spent) });
      if (this.#charges.length > MOST_REMEMBERED) this.#charges.shift();
    }
  }

  /** The part of a report that is news: all of it, unless it equals some charges or comes from their step. */
  newIn(report: Usage, ownerId: string, stepId: number | undefined): Usage {
    for (const { ledger } of this.#requests) ledger.sync();
    const charges = this.#charges;
    if (charges.length === 0) return report;
    const ofStep = stepId === undefined ? [] : charges.filter(({ step }) => step === `${ownerId}/${stepId}`);
    const children = [...new Set(charges.map(({ child }) => child))];
    const same = [
      ofStep,
      ...children.map((id) => charges.filter(({ child }) => child === id)),
      charges,
      ...charges.map((charge) => [charge]),
    ].find((group) => group.length > 0 && isSame(report, sum(group)));

    const covered = new Set(same ?? ofStep);
    const counted = sum([...covered]);
    this.#charges = charges.filter((charge) => !covered.has(charge));
    if (same) return noUsage();
    if (ofStep[0]) this.#charges.push({ ...ofStep[0], usage: usageBeyond(counted, report) });
    return usageBeyond(report, counted);
  }
}
