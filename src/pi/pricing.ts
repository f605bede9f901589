// Whether what a model costs can be known.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isFree } from "../core/limits.ts";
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

/**
 * Whether a good answer's usage is incomplete. `cannotMeasure` hears which limits it has escaped and why,
 * and says whether one of them is in force.
 */
export function checkMeasured(
  answer: Answer,
  findModel: () => PricedModel | undefined,
  cannotMeasure: Request["cannotMeasure"],
): boolean {
  const usage = toUsage(answer.usage);
  if (isFree(usage)) {
    cannotMeasure(
      ["usd", "tokens"],
      `${answer.provider}/${answer.model} reported no usage. Limit model calls or time instead.`,
    );
    return true;
  }
  const model = usage.usd === 0 && attempt(findModel);
  const unpriced = model && !hasPrice(model) && !answer.usage?.cost?.totalFromProvider;
  return Boolean(unpriced) && cannotMeasure(["usd"], noPrice(answer.provider, answer.model));
}
