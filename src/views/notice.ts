// What users and the model are told when a budget ends a request.
import type { RequestResult, Spent, Summary } from "../contract/activity.ts";
import { LIMIT_KEYS, STOP_OF, totalTokens } from "../core/limits.ts";
import type { Request } from "../core/request.ts";
import type { Scope, Stop } from "../core/scope.ts";
import { type Budget, DEADLINE_VARIABLE, SCOPE_VARIABLE, SETTINGS } from "../settings/table.ts";
import {
  describeBudget,
  formatAllowed,
  formatAmount,
  formatBudget,
  formatElapsed,
  SPLIT_PARTS,
} from "./format.ts";

export type Reader = "user" | "script" | "host";

type Running = Summary["running"];

const LABELS = {
  model: "model",
  tool: "tool",
  wait: "dialog",
  compaction: "compaction by",
  retry: "backoff for",
  usage: "usage of",
};

export function describeRunning(running: Running): string {
  if (running.length === 0) return "Pi itself or another extension's handler";
  return running
    .map(({ kind, name, forMs }) => `${LABELS[kind]} ${name} (${formatElapsed(forMs)})`)
    .join(", ");
}

/** Rounds the running total rather than each part, so that the parts as shown add up too. */
function describeSplit({ split }: Summary): string {
  const elapsedMs = SPLIT_PARTS.reduce((sum, { part }) => sum + split[part], 0);
  const step = elapsedMs < 59_950 ? 100 : 1000;
  const round = (ms: number) => Math.round(ms / step) * step;
  let sum = 0;
  const shown = SPLIT_PARTS.map(({ label, part }) => {
    const ms = split[part];
    sum += ms;
    return `${label} ${formatElapsed(round(sum) - round(sum - ms))}`;
  });
  return `Of ${formatElapsed(elapsedMs)}: ${shown.join(", ")}.`;
}

export function describeSpend({ usage, usageIncomplete, modelCalls, toolCalls }: Spent): string {
  const spent = describeBudget({ usd: usage.usd, tokens: totalTokens(usage), toolCalls, modelCalls });
  return `${usageIncomplete ? "at least " : ""}${spent}`;
}

/** Whose budget it is, and what its owner can do for more. */
function describeOwner(scope: Scope): { owner: string; remedy: string } {
  const { kind, name } = scope;
  if (kind === "request" && name !== DEADLINE_VARIABLE) {
    // A shell that the request started may have outlived it.
    const isLeftover = scope.terms().ending && !scope.signal;
    const remedy = isLeftover
      ? `unset ${SCOPE_VARIABLE} and ${DEADLINE_VARIABLE}`
      : "give the parent request a larger budget";
    return { owner: "the parent request", remedy };
  }
  if (name === "day")
    return { owner: "the day cap", remedy: `raise ${SETTINGS.dayUsd.variable} or wait until tomorrow` };
  if (name === "session")
    return {
      owner: "the session cap",
      remedy: `raise ${SETTINGS.sessionUsd.variable} or start a new session`,
    };
  if (name === DEADLINE_VARIABLE) return { owner: name, remedy: `set a later ${name} or unset it` };
  const owner = name === "job" ? "the job" : "the allowance";
  return { owner, remedy: `give ${owner} a larger budget` };
}

function limitBehind(request: Request, { reason, scope }: Stop) {
  return request.standings().find((standing) => standing.scope === scope && STOP_OF[standing.key] === reason);
}

/** Such as `the day cap of $5.00` or `the job's limit of 3 model calls`. */
function describeLimit(request: Request, stop: Stop): string | undefined {
  const standing = limitBehind(request, stop);
  if (!standing) return undefined;
  const owner = standing.scope === request ? undefined : describeOwner(standing.scope).owner;
  const whose = !owner ? "its limit" : owner.endsWith(" cap") ? owner : `${owner}'s limit`;
  return `${whose} of ${formatAmount(standing.key, standing.limit)}`;
}

const capitalize = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

export const describeUnmeasured = ({ reason, unmeasured }: Stop) =>
  `The limit on ${reason === "usd" ? "dollars" : reason.replace("_", " ")} cannot be measured: ${unmeasured}`;

/** Why a request may not start. */
export function refusalNotice(request: Request, stop: Stop): string {
  if (stop.unmeasured) return describeUnmeasured(stop);
  const { owner, remedy } = describeOwner(stop.scope ?? request);
  const standing = limitBehind(request, stop);
  const cause = standing
    ? `${describeLimit(request, stop)} is used up, with ${formatAmount(standing.key, standing.spent)} spent`
    : stop.reason === "time"
      ? `the deadline of ${owner} has passed`
      : `a budget has stopped ${owner}`;
  return `${capitalize(cause)}. To go on, ${remedy}.`;
}

export function describeStop(request: Request, stop: Stop): string {
  if (stop.unmeasured) return `Turn budget: ${describeUnmeasured(stop)}`;
  if (stop.reason === "wrap_up" && request.cutShortBy) {
    const budget = describeLimit(request, request.cutShortBy) ?? formatElapsed(request.allowedMs());
    return `Turn budget cut the work short, to get an answer within ${budget}.`;
  }
  const limit = describeLimit(request, stop);
  if (limit) return `Turn budget reached ${limit}.`;
  const owner = stop.scope && stop.scope !== request ? describeOwner(stop.scope).owner : undefined;
  if (stop.reason !== "time") return `Turn budget: a budget stopped ${owner}, and so this one.`;
  if (owner) return `Turn budget of ${formatElapsed(request.budgetMs())}, all that ${owner} left, expired.`;
  return `Turn budget of ${(request.pausedMs ? formatAllowed : formatBudget)(request.allowedMs())} expired.`;
}

const QUEUED = {
  editor: "What you queued was not run, and is back in the editor.",
  queue: "What you queued was not run, and no other prompt will run it.",
};

const MOST_JOBS_NAMED = 5;

function describeJobs(jobs: string[]): string {
  const more = jobs.length - MOST_JOBS_NAMED;
  return jobs.slice(0, MOST_JOBS_NAMED).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

export interface StopCircumstances {
  reader: Reader;
  ceiling: Budget;
  /** Where the messages that were queued for the request are now, if there were any. */
  queuedInput?: keyof typeof QUEUED;
  /** The tools under way had not been approved, so none had started. */
  awaitingApproval: boolean;
  ranTool: boolean;
  /** Absent if the session is not saved. */
  sessionId?: string;
  /** The jobs that finished commands left running. */
  background: string[];
}

/** Ends with what to type, and no full stop to take for a part of it. */
function advise(
  request: Request,
  stop: Stop,
  running: Running,
  { reader, ceiling, sessionId }: StopCircumstances,
): string[] {
  if (stop.unmeasured) return [];
  if (stop.scope && stop.scope !== request) return [`To go on, ${describeOwner(stop.scope).remedy}.`];
  const key = LIMIT_KEYS.find((key) => STOP_OF[key] === stop.reason) ?? "budgetMs";
  if (reader === "host" || ceiling[key] !== undefined)
    return [`To continue, ask for a smaller step, or raise the option ${key}.`];
  if (reader === "script" && !sessionId) return [`To allow more, raise ${SETTINGS[key].variable}.`];
  const spent = limitBehind(request, stop)?.spent ?? 0;
  const more =
    key === "budgetMs"
      ? `${Math.ceil((request.allowedMs() * 2) / 60_000)}m`
      : `--${SETTINGS[key].flag} ${key === "usd" ? (Math.ceil(spent * 200 || 100) / 100).toFixed(2) : spent * 2 || 10}`;
  const type =
    reader === "script"
      ? `run: pi --session ${sessionId} -p "/budget continue ${more}"`
      : `type: /budget continue ${more}`;
  return running.some(({ kind }) => kind === "compaction")
    ? [`The context is full, so a smaller step cannot help. Use /compact, which has no deadline, or ${type}`]
    : [`To continue, ask for a smaller step, or ${type}`];
}

/** What a user needs to take the next step, a sentence or two per line. */
export function stopNotice(request: Request, summary: Summary, circumstances: StopCircumstances): string[] {
  const { queuedInput, awaitingApproval, ranTool, background } = circumstances;
  const stop = request.outcome as Stop;
  const { running } = summary;
  const during = awaitingApproval ? "Waiting for approval" : "Running";
  return [
    describeStop(request, stop),
    describeSplit(summary),
    `Spent: ${describeSpend(summary)}.`,
    ...(stop.reason === "time" ? [`${during} at the deadline: ${describeRunning(running)}.`] : []),
    ...(ranTool ? ["Side effects may already have happened."] : []),
    ...(background.length > 0 ? [`Left running in the background: ${describeJobs(background)}.`] : []),
    ...(queuedInput ? [QUEUED[queuedInput]] : []),
    ...advise(request, (stop.reason === "wrap_up" && request.cutShortBy) || stop, running, circumstances),
  ];
}

export function stuckNotice(running: Running): string {
  return `Turn budget: Pi is still waiting for ${describeRunning(running)}, which ignores the abort. Nothing more will start.`;
}

/** For the parent's user and model, who would otherwise see a bare failure. */
export function describeStoppedChild(result: RequestResult): string {
  if (result.stopReason === "refused")
    return "A sub-agent was not run: a budget was used up already, or a setting is invalid.";
  const how =
    result.stopReason === "wrap_up"
      ? "had to wrap up early"
      : `was stopped by its ${result.stopReason.replace("_", " ")} budget`;
  return `A sub-agent ${how} after ${formatElapsed(result.elapsedMs)}, having spent ${describeSpend(result)}.`;
}
