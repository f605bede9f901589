import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isDisposed } from "../pi/cli.ts";
import { notify } from "../pi/notices.ts";
import { processWide } from "../support/process-wide.ts";
import { type Admitted, createAdmission, type Delivery, MAX_ACTIVE_TRIGGERS } from "./core/admission.ts";
import type { Workload } from "./core/command-line.ts";
import { limitComplaints, type Problem } from "./core/complaints.ts";
import { describeObstacle } from "./core/definition.ts";
import { correlationIdOf, type ParsedTrigger, type TriggerId, type TriggerPayload } from "./core/payload.ts";
import type { Outcome, Runner } from "./runner.ts";
import type { Store } from "./store.ts";

/** No hook says that Pi has become idle, so it is asked for as long as a delivery is open. */
const POLL_MS = 100;

const admission = processWide("trigger-admission", createAdmission);

export type Receipt = { admitted: Exclude<Admitted, "full"> } | { problem: Problem; message: string };

export interface Relay {
  fire(payload: TriggerPayload): Receipt;
  /** Fires an event from the bus, whose sender gets no receipt: a problem becomes a notice. */
  receive(event: ParsedTrigger): void;
  workloadOf(id: TriggerId): Workload;
  /** Drops a trigger's waiting deliveries, and stops its run. */
  cancel(id: TriggerId): void;
  close(): void;
}

/** Takes one session's events to its runner, in the order in which they came. */
export function openRelay(ctx: ExtensionContext, store: Store, runner: Runner): Relay {
  const waiting = new Set<Delivery>();
  let running: Delivery | undefined;
  /** Its prompt may still be on its way through other extensions, even once it is given up on. */
  let lastSent: TriggerId | undefined;
  let poll: NodeJS.Timeout | undefined;
  let closed = false;

  const warn = (message: string) => notify(ctx, `Loops: ${message}`, "warning");
  const complain = limitComplaints(warn, () => performance.now());

  function drop(deliveries: Iterable<Delivery>): void {
    for (const delivery of deliveries) {
      waiting.delete(delivery);
      admission.withdraw(delivery);
    }
  }

  function close(): void {
    closed = true;
    clearInterval(poll);
    if (waiting.size > 0) warn(`the session ended. Runs not started: ${waiting.size}.`);
    drop(waiting);
    // A request that had started has been concluded by now.
    if (running) drop([running]);
  }

  function conclude(delivery: Delivery, outcome: Outcome): void {
    running = undefined;
    if (outcome === "ran") admission.finish(delivery);
    else if (outcome === "displaced") waiting.add(delivery);
    else drop([delivery]);
    if (outcome === "unstarted") {
      complain(outcome, `${correlationIdOf(delivery)} did not start. Its event may be sent again.`);
    }
  }

  function start(delivery: Delivery): void {
    // Read again, since another Pi may have paused or deleted it during the wait.
    const trigger = store.find(delivery.triggerId);
    if (trigger?.state !== "enabled") {
      drop([delivery]);
      complain(
        trigger?.state ?? "unknown",
        `event dropped: ${describeObstacle(delivery.triggerId, trigger)}`,
      );
      return;
    }
    const job = { goal: trigger.definition.goal, correlationId: correlationIdOf(delivery) };
    waiting.delete(delivery);
    running = delivery;
    lastSent = delivery.triggerId;
    notify(ctx, `Loops: starting ${job.correlationId}`);
    runner.run(ctx, job, (outcome) => conclude(delivery, outcome));
  }

  function advance(): void {
    const next = [...waiting].find(admission.isCurrent);
    if (isDisposed(ctx)) close();
    else if (next && runner.isFree(ctx)) start(next);
    if (running || waiting.size > 0) return;
    clearInterval(poll);
    poll = undefined;
  }

  function fire(payload: TriggerPayload): Receipt {
    const trigger = store.find(payload.triggerId);
    if (trigger?.state !== "enabled") {
      return { problem: trigger?.state ?? "unknown", message: describeObstacle(payload.triggerId, trigger) };
    }
    const delivery = { ...payload, project: store.project };
    const admitted = admission.admit(delivery);
    if (admitted === "full") {
      return {
        problem: "full",
        message: `${MAX_ACTIVE_TRIGGERS} triggers already have work, which is the limit.`,
      };
    }
    if (admitted === "current" || admitted === "pending") {
      waiting.add(delivery);
      poll ??= setInterval(advance, POLL_MS);
    }
    return { admitted };
  }

  const waitingFor = (id: TriggerId) => [...waiting].filter(({ triggerId }) => triggerId === id);

  return {
    fire,
    receive(event) {
      if (closed || isDisposed(ctx)) return;
      const receipt: Receipt = event.ok
        ? fire(event.payload)
        : { problem: "invalid", message: `${event.error}.` };
      if ("problem" in receipt) complain(receipt.problem, `event refused: ${receipt.message}`);
    },
    workloadOf: (id) => ({ running: running?.triggerId === id, waiting: waitingFor(id).length }),
    cancel(id) {
      drop(waitingFor(id));
      if (lastSent === id) runner.stop();
    },
    close,
  };
}
