// Pi has no hook for the calls made through `ctx.modelRegistry`, and records none. So this wraps its methods.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Usage } from "../contract/activity.ts";
import { attempt } from "../support/attempt.ts";
import { type Answer, toUsage } from "./messages.ts";
import type { PricedModel } from "./pricing.ts";

/** Old Pi has fewer of them, or none. */
const METHODS = ["stream", "streamSimple", "complete", "classify", "generateImages"] as const;

type Method = (
  model: PricedModel,
  context: unknown,
  options?: { signal?: AbortSignal },
) => Promise<Answer> | { result(): Promise<Answer> };

export interface RegistryCall {
  model: PricedModel;
  signal?: AbortSignal;
}

export interface Handling {
  /** Take the place of the caller's. */
  options?: object;
  /** Hears the answer before the caller does, or that there is none. */
  hear?(answer?: Answer): void;
}

/** By the model that was asked. A provider may pass a call on to another, and then has that one's very usage. */
const taken = new WeakMap<object, string>();

/** What the model `asked` has cost, unless that was taken from another's answer. */
export function newUsageOf(answer: Answer | undefined, asked: string): Usage {
  const usage = answer?.usage;
  return toUsage(usage && (taken.get(usage) ?? asked) === asked ? usage : undefined);
}

export function takeUsage(answer: Answer, asked: string): Usage {
  if (answer.usage && !taken.has(answer.usage)) taken.set(answer.usage, asked);
  return newUsageOf(answer, asked);
}

/** Gives the function that starts watching a session's registry, which is that session's alone. */
export function watchRegistry(onCall: (call: RegistryCall, ctx: ExtensionContext) => Handling) {
  let watched: object | undefined;

  function wrap(method: Method, ctx: ExtensionContext): Method {
    return (model, context, options) => {
      const handling = attempt(() => onCall({ model, signal: options?.signal }, ctx));
      const hear = (answer?: Answer) => attempt(() => handling?.hear?.(answer));
      try {
        const reply = method(model, context, { ...options, ...handling?.options });
        void ("result" in reply ? reply.result() : reply).then(hear, () => hear());
        return reply;
      } catch (error) {
        hear();
        throw error;
      }
    };
  }

  return (ctx: ExtensionContext): void => {
    if (watched === ctx.modelRegistry) return;
    watched = ctx.modelRegistry;
    const registry: Partial<Record<(typeof METHODS)[number], Method>> = watched;
    for (const name of METHODS) if (registry[name]) registry[name] = wrap(registry[name].bind(registry), ctx);
  };
}
