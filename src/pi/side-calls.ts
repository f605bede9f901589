// The model calls that extensions, routers and code-mode scripts make, as steps of the request that is open.
import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { LimitKey } from "../core/limits.ts";
import { barrierTo } from "../core/scope.ts";
import { REFUSED_CALL } from "../views/to-model.ts";
import { type Answer, failureOf, modelKey, modelName } from "./messages.ts";
import { type Handling, type RegistryCall, takeUsage, watchRegistry } from "./model-registry.ts";
import { checkMeasured } from "./pricing.ts";
import type { Run, Session } from "./session.ts";

/**
 * Options under which Pi sends nothing and answers `aborted`.
 * The pause lets timers fire under a caller that tries again at once.
 */
const refusal = () => ({
  signal: AbortSignal.timeout(0),
  transformHeaders: () => sleep(10).then(() => Promise.reject(new Error(REFUSED_CALL))),
});

class SideCalls {
  readonly #run: Run;
  readonly #session: Session;
  /** The models whose answer escaped a limit, and why, until that has been said. They get no other call. */
  readonly #unmeasured = new Map<string, string | undefined>();

  constructor(run: Run, session: Session) {
    this.#run = run;
    this.#session = session;
  }

  start({ model, signal: ownSignal }: RegistryCall): Handling {
    const { request, steps } = this.#run;
    steps.catchUp();
    const { provider } = model;
    const callers = steps.possibleCallers();
    const parentStepId = callers.length === 1 ? callers[0]?.stepId : undefined;
    const step =
      this.#admits(model, callers.length > 0) &&
      request.observe({ kind: "model", name: modelName(model.id), provider, parentStepId, aside: true });
    if (!step) return { options: refusal() };

    const signal = AbortSignal.any([request.signal, ownSignal ?? request.signal]);
    const hear = (answer?: Answer) => {
      if (!answer) return request.end(step, { failure: "error" });
      const usage = takeUsage(answer, modelKey(provider, model.id));
      request.spend(step, usage);
      const reporter = callers.length > 0 ? { ownerId: request.id, stepId: parentStepId } : undefined;
      this.#session.nestedSpend.remember(usage, reporter);
      const failure = failureOf(answer, signal);
      request.end(step, {
        name: modelName(answer.model),
        provider: answer.provider,
        failure,
        usageIncomplete: failure ? failure === "aborted" : this.#checkMeasured(model, answer),
        finishReason: answer.stopReason,
      });
    };
    return { options: { signal }, hear };
  }

  /** The request can end well without the call, unless a tool that waits for it would only ask again. */
  #admits({ provider, id }: RegistryCall["model"], isWaitedFor: boolean): boolean {
    const { request, steps, ctx } = this.#run;
    const key = modelKey(provider, id);
    const why = this.#unmeasured.get(key);
    if (why) {
      this.#session.tell(ctx, `Turn budget: an extension's call was not run: ${why}`, "warning", request);
      this.#unmeasured.set(key, undefined);
    }
    const barrier = barrierTo("usd", request.standings());
    if (barrier && isWaitedFor && !request.answered) request.stop(barrier);
    steps.refusal ??= barrier;
    return !barrier && !this.#unmeasured.has(key);
  }

  #checkMeasured(model: RegistryCall["model"], answer: Answer): boolean {
    const cannotMeasure = (keys: readonly LimitKey[], why: string) => {
      const matters = this.#run.request.standings().some(({ key }) => keys.includes(key));
      if (matters) this.#unmeasured.set(modelKey(model.provider, model.id), why);
      return matters;
    };
    return checkMeasured(answer, () => model, cannotMeasure);
  }
}

export function countSideCalls(pi: ExtensionAPI, session: Session): void {
  let open: SideCalls | undefined;

  /** For a call that started between requests. */
  function charge({ model }: RegistryCall, answer: Answer, ctx: ExtensionContext): void {
    const usage = takeUsage(answer, modelKey(model.provider, model.id));
    if (session.request)
      session.request.report({ name: modelName(answer.model), provider: answer.provider }, usage);
    else session.chargeCaps(ctx, usage);
    session.nestedSpend.remember(usage);
  }

  const watch = watchRegistry((call, ctx) =>
    session.request && open ? open.start(call) : { hear: (answer) => answer && charge(call, answer, ctx) },
  );

  pi.on("session_start", (_event, ctx) => watch(ctx));
  session.follow((run) => {
    open = new SideCalls(run, session);
    // An SDK host may start no session.
    return void watch(run.ctx);
  });
}
