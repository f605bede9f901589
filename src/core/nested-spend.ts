import type { Usage } from "../contract/activity.ts";
import type { Entry } from "./ledger.ts";
import { addUsage, isFree, noUsage, totalTokens, usageBeyond } from "./limits.ts";
import type { Request, Step } from "./request.ts";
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
 * A nested request or a side call charges the ledger itself, and the tool that ran it may then report the same dollars.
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
      this.remember(addUsage(noUsage(), entry.spent), origin);
    }
  }

  /** Takes a model call that whoever made it may report too. */
  hearAside({ name, parentStepId }: Step, usage: Usage, { id, timeline }: Request): void {
    const mayBeOfStep = parentStepId || [...timeline.running].some(({ kind }) => kind === "tool");
    this.remember(usage, { child: `${id}/${name}`, step: mayBeOfStep ? `${id}/${parentStepId}` : "" });
  }

  /** Without a step, only a report of just that amount accounts for it. */
  remember(usage: Usage, origin: Origin = { child: "", step: "" }): void {
    if (this.#charges.push({ ...origin, usage }) > MOST_REMEMBERED) this.#charges.shift();
  }

  /** The part of a report that is news. `stepId` is the tool that makes it, where that is known. */
  newIn(report: Usage, ownerId: string, stepId: number | undefined): Usage {
    for (const { ledger } of this.#requests) ledger.sync();
    const steps = [`${ownerId}/${stepId}`, `${ownerId}/${undefined}`];
    const own = this.#charges.filter(({ step }) => steps.includes(step));
    const covered = own.length > 0 ? own : this.#equalTo(report);
    const [first] = covered;
    if (!first) return report;
    const counted = sum(covered);
    const left = usageBeyond(counted, report);
    const gone = new Set(covered);
    this.#charges = this.#charges.filter((charge) => !gone.has(charge));
    if (isSame(report, counted)) return noUsage();
    if (!isFree(left)) this.#charges.push({ ...first, usage: left });
    return usageBeyond(report, counted);
  }

  /** A background sub-agent is reported by another tool than started it, whole or call by call. */
  #equalTo(report: Usage): Charge[] {
    const children = new Map<string, Charge[]>();
    for (const charge of this.#charges)
      children.get(charge.child)?.push(charge) ?? children.set(charge.child, [charge]);
    return (
      [...children.values(), ...this.#charges.map((charge) => [charge])].find((group) =>
        isSame(report, sum(group)),
      ) ?? []
    );
  }
}
