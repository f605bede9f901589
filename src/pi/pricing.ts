// Whether what a model costs can be known.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Usage } from "../contract/activity.ts";
import { isFree } from "../core/limits.ts";
import type { Request } from "../core/request.ts";
import { attempt } from "../support/attempt.ts";
import type { Answer } from "./messages.ts";

type Model = NonNullable<ExtensionContext["model"]>;

const hasPrice = ({ cost }: Model) => cost.input > 0 || cost.output > 0;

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

/** Tells the request what a good answer has left unmeasured. True if that is anything. */
export function checkMeasured(
  request: Request,
  answer: Answer,
  usage: Usage,
  ctx: ExtensionContext,
): boolean {
  if (isFree(usage)) {
    request.cannotMeasure(
      ["usd", "tokens"],
      `${answer.provider}/${answer.model} reported no usage. Limit model calls or time instead.`,
    );
    return true;
  }
  const model = usage.usd === 0 && attempt(() => ctx.modelRegistry.find(answer.provider, answer.model));
  const unpriced = model && !hasPrice(model) && !answer.usage?.cost?.totalFromProvider;
  return Boolean(unpriced) && request.cannotMeasure(["usd"], noPrice(answer.provider, answer.model));
}
