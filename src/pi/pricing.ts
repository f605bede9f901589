// Whether what a model costs can be known.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isFree, type LimitKey } from "../core/limits.ts";
import type { Request } from "../core/request.ts";
import { attempt } from "../support/attempt.ts";
import { type Answer, toUsage } from "./messages.ts";

type Model = NonNullable<ExtensionContext["model"]>;

/** A chat model, a classifier or an image model. */
export type PricedModel = Pick<Model, "id" | "provider" | "cost">;

const hasPrice = ({ cost }: PricedModel) => cost.input > 0 || cost.output > 0;

/** Pi takes the cost from what OpenRouter bills. */
const isBilled = ({ provider, baseUrl }: Model) =>
  provider === "openrouter" || baseUrl?.includes("openrouter.ai");

const noPrice = (provider: string, id: string) =>
  `${provider}/${id} has no price. Give it a cost in models.json, or limit tokens instead.`;

/** Why the current model's calls will have no cost, where that is certain before the first. */
export function foreseeNoCost(request: Request, ctx: ExtensionContext): string | undefined {
  const { model } = ctx;
  if (!model || hasPrice(model) || isBilled(model) || !request.standings().some(({ key }) => key === "usd"))
    return undefined;
  // A virtual model routes to a real one, and an extension's provider may report a cost of its own.
  const mayReport =
    model.api === "pi-virtual" ||
    attempt(() => ctx.modelRegistry.getRegisteredProviderIds().includes(model.provider));
  return mayReport ? undefined : noPrice(model.provider, model.id);
}

/** The limits that a good answer has escaped, and why. */
export function findUnmeasured(
  answer: Answer,
  model: PricedModel | undefined,
): { keys: LimitKey[]; why: string } | undefined {
  const usage = toUsage(answer.usage);
  if (isFree(usage)) {
    const why = `${answer.provider}/${answer.model} reported no usage. Limit model calls or time instead.`;
    return { keys: ["usd", "tokens"], why };
  }
  const unpriced = usage.usd === 0 && model && !hasPrice(model) && !answer.usage?.cost?.totalFromProvider;
  return unpriced ? { keys: ["usd"], why: noPrice(answer.provider, answer.model) } : undefined;
}

/** Tells the request what a good answer has left unmeasured. True if its usage is then incomplete. */
export function checkMeasured(request: Request, answer: Answer, ctx: ExtensionContext): boolean {
  const model = attempt(() => ctx.modelRegistry.find(answer.provider, answer.model));
  const gap = findUnmeasured(answer, model);
  return gap !== undefined && (request.cannotMeasure(gap.keys, gap.why) || gap.keys.includes("tokens"));
}
