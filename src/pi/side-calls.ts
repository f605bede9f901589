// The model calls that extensions, routers and code-mode scripts make through `ctx.modelRegistry`. Pi has no hook
// for them and records none, so this wraps the registry's methods. Each session has a registry of its own.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { callsModel } from "../contract/activity.ts";
import type { Step } from "../core/request.ts";
import { attempt } from "../support/attempt.ts";
import { type Answer, modelName, toUsage } from "./messages.ts";
import { checkMeasured } from "./pricing.ts";
import type { Session } from "./session.ts";
import type { Steps } from "./steps.ts";

/** Old Pi has fewer of them, or none. */
const METHODS = ["stream", "streamSimple", "complete", "classify", "generateImages"] as const;

type Reply = Promise<Answer> | { result(): Promise<Answer> };
type Model = { id: string; provider: string };
type Call = (model: Model, context: unknown, options?: { signal?: AbortSignal }) => Reply;

/** Hears the answer before the caller does, or that there is none. */
function withAnswer(ask: () => Reply, hear: (answer?: Answer) => void): Reply {
  try {
    const reply = ask();
    void ("result" in reply ? reply.result() : reply).then(
      (answer) => attempt(() => hear(answer)),
      () => hear(),
    );
    return reply;
  } catch (error) {
    hear();
    throw error;
  }
}

/** A provider that an extension implements may pass Pi's own call on, and its answer then has the cost. */
function isPassedOn({ request }: Steps, { modelRegistry }: ExtensionContext): boolean {
  const own = [...request.timeline.running].find((step) => callsModel(step) && !step.aside)?.provider ?? "";
  return Boolean(
    modelRegistry.getRegisteredProviderConfig(own)?.streamSimple ??
      modelRegistry.getRegisteredNativeProvider(own),
  );
}

/** Nothing if the call may not start. The request can end well without it, unless a tool would only ask again. */
function start(steps: Steps, { id, provider }: Model): Step | undefined {
  const { request } = steps;
  steps.catchUp();
  const caller = steps.caller();
  const barrier = request.barrierTo("modelCalls");
  if (barrier && caller?.kind === "tool") request.stop(barrier);
  // What wrap-up has kept back is for the last answer.
  if (barrier || (request.cutShortBy && !steps.isAskingModel)) return undefined;
  return request.start({
    kind: "model",
    name: modelName(id),
    provider,
    parentStepId: caller?.stepId,
    aside: true,
  });
}

function asStep(
  steps: Steps,
  ctx: ExtensionContext,
  call: Call,
  ...[model, context, options]: Parameters<Call>
) {
  const { request } = steps;
  const step = start(steps, model);
  if (!step) return call(model, context, { ...options, signal: AbortSignal.abort() });
  const signal = AbortSignal.any([request.signal, options?.signal ?? request.signal]);
  const ask = () => call(model, context, { ...options, signal });
  return withAnswer(ask, (answer) => {
    if (!answer) return request.end(step, { failure: "error" });
    const usage = toUsage(answer.usage);
    const failed = answer.stopReason === "error" || answer.stopReason === "aborted";
    request.spend(step, usage);
    request.end(step, {
      name: modelName(answer.model),
      provider: answer.provider,
      failure: !failed ? undefined : signal.aborted ? "aborted" : "error",
      usageIncomplete: failed ? signal.aborted : checkMeasured(request, answer, usage, ctx),
      finishReason: answer.stopReason,
    });
  });
}

export function countSideCalls(pi: ExtensionAPI, session: Session): void {
  let wrapped: object | undefined;

  function wrap(ctx: ExtensionContext): undefined {
    if (wrapped === ctx.modelRegistry) return;
    wrapped = ctx.modelRegistry;
    const registry = wrapped as Partial<Record<(typeof METHODS)[number], Call>>;
    for (const name of METHODS) {
      const call = registry[name]?.bind(registry);
      if (!call) continue;
      registry[name] = (...args) => {
        const { steps } = session;
        if (!steps)
          return withAnswer(
            () => call(...args),
            (answer) => session.caps.addIdle(toUsage(answer?.usage)),
          );
        return isPassedOn(steps, ctx) ? call(...args) : asStep(steps, ctx, call, ...args);
      };
    }
  }

  pi.on("session_start", (_event, ctx) => wrap(ctx));
  // An SDK host may start no session.
  session.follow(({ ctx }) => wrap(ctx));
}
