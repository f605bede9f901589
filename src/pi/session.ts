// One Pi session as a user of the core: each of its prompts becomes a request, or is refused.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Ending } from "../contract/activity.ts";
import { noUsage } from "../core/limits.ts";
import { NestedSpend } from "../core/nested-spend.ts";
import type { Observer } from "../core/observer.ts";
import type { Request } from "../core/request.ts";
import { labelOf, refusalIn, type Stop } from "../core/scope.ts";
import { budgetVariables, type Inheritance } from "../kit/environment.ts";
import { newRequest } from "../kit/new-request.ts";
import { type Place, whereAmI } from "../kit/place.ts";
import { budgetFor, checkVariableNames, resolveSettings, type Settings } from "../settings/resolve.ts";
import type { Budget } from "../settings/table.ts";
import { InvalidValue } from "../settings/values.ts";
import type { StorageOptions } from "../store/folder.ts";
import { projectSettingsPath, readSettingsFile, userSettingsPath } from "../store/settings-files.ts";
import { attempt } from "../support/attempt.ts";
import { inheritedEnv } from "../support/env.ts";
import { EXIT_INVALID, EXIT_STOPPED } from "../support/exit-codes.ts";
import type { NoticeLevel, NoticeOptions } from "../support/notice.ts";
import { printable } from "../support/printable.ts";
import { describeUnmeasured, type Reader, refusalNotice } from "../views/notice.ts";
import { CONTINUE } from "../views/to-model.ts";
import { announceOn, DRAFT_CHANNEL, type RequestDraft } from "./bus.ts";
import { Caps } from "./caps.ts";
import { isDisposed, isHeadlessCli, isPiCli, isTui, returnToEditor } from "./cli.ts";
import { exitWith } from "./cli-process.ts";
import type { RequestWatch } from "./current-pi.ts";
import { watchRequests } from "./lifecycle.ts";
import { notify } from "./notices.ts";
import { foreseeNoCost } from "./pricing.ts";
import { Steps } from "./steps.ts";

/** Each takes the place of the variable of the same meaning. The time and the limits are ceilings too. */
export interface TurnBudgetOptions extends Budget, StorageOptions, NoticeOptions {
  correlationId?: string;
  /** The share of any budget at which the model is told to finish, such as `"80%"`. */
  wrapUp?: `${number}%`;
  sessionUsd?: number;
  dayUsd?: number;
  evidence?: boolean;
}

/** A request as it starts, for what is to follow it. */
export interface Run {
  request: Request;
  steps: Steps;
  ctx: ExtensionContext;
  settings: Settings;
  /** The `/budget` that it has consumed. */
  override?: Budget;
}

const START_TIMEOUT_MS = 5000;

/** A request that needs one call completes even if that cannot be measured. A cap must not allow that for ever. */
const MOST_UNMEASURED = 2;

export class Session {
  readonly options: TurnBudgetOptions;
  readonly lifecycle: RequestWatch;
  readonly nestedSpend = new NestedSpend();
  /** Those of the open request, stopped or not. */
  steps?: Steps;
  /** The open request, or else the last one. */
  latest?: Request;
  /** Waits for the owner's next request. */
  override?: Budget;
  /** Set while the owner's last word on the budget is a mistake that nobody was there to see. */
  mistake?: string;
  /** What was queued for the last request and delivered too late to run. */
  withheld: string[] = [];

  readonly #pi: ExtensionAPI;
  readonly #followers: ((run: Run) => Observer | undefined)[] = [];
  readonly #caps: Caps;
  #refused = false;
  /** A prompt that a command has sent on the owner's behalf. */
  #ownPrompt?: { text: string; end(): void };
  /** How many requests in a row could not measure a limit, and on which model. */
  #unmeasured?: { stop: Stop; model?: string; count: number };

  constructor(pi: ExtensionAPI, options: TurnBudgetOptions) {
    this.#pi = pi;
    this.options = options;
    this.#caps = new Caps(options, this.nestedSpend);
    this.lifecycle = watchRequests(pi, {
      isStopped: () => this.isShut(),
      start: (ctx, byOwner) => this.#start(ctx, byOwner || this.#ownPrompt !== undefined),
      settle: (ending) => this.#settle(ending),
    });
    pi.on("input", ({ source, text }, ctx) =>
      this.#takes(text, source !== "extension" || this.#ownPrompt !== undefined, ctx)
        ? undefined
        : { action: "handled" },
    );
    pi.on("session_shutdown", (_event, ctx) => {
      if (this.#caps.idleEntries(ctx).length > 0) attempt(() => this.chargeCaps(ctx));
    });
  }

  get request(): Request | undefined {
    return this.steps?.request;
  }

  /** Whether the request that is starting comes from `/budget continue`. */
  get isContinuing(): boolean {
    return this.#ownPrompt?.text.startsWith(CONTINUE) ?? false;
  }

  /** Where a process or a sub-agent that starts now belongs. */
  place(toolCallId?: string): Place | undefined {
    const { steps } = this;
    const step = toolCallId === undefined ? steps?.soleTool() : steps?.toolOf(toolCallId);
    return steps && { scope: steps.request, stepId: step?.stepId };
  }

  /** Calls `follower` for each request before it is armed, and subscribes the observer that it gives. */
  follow(follower: (run: Run) => Observer | undefined): void {
    this.#followers.push(follower);
  }

  /** Whether no model call and no tool may start. Reads the clock. */
  isShut(): boolean {
    return this.#refused || this.lifecycle.closed || (this.request?.check() ?? false);
  }

  /** For what is spent between requests. @throws InvalidValue */
  chargeCaps(ctx: ExtensionContext, sideCall = noUsage()): void {
    this.#caps.enclose(undefined, this.settings(ctx).values, ctx, sideCall);
  }

  /** The session is going away without a word from Pi. */
  close(ctx: ExtensionContext): void {
    this.lifecycle.close();
    this.lifecycle.abort(ctx);
  }

  /**
   * Sends a command's prompt as the owner's own, so that it consumes the override. Without a UI this
   * waits for the request, or `pi -p` would exit under it. Call it only when no request is open.
   */
  async prompt(text: string, ctx: ExtensionContext): Promise<void> {
    const over = new Promise<void>((resolve) => {
      // Pi says nothing of a prompt that fails to start.
      const timer = setTimeout(() => this.steps || this.#ownPrompt?.end(), START_TIMEOUT_MS);
      const end = () => {
        this.#ownPrompt = undefined;
        clearTimeout(timer);
        // Pi is still announcing that it has settled.
        setImmediate(resolve);
      };
      this.#ownPrompt = { text, end };
    });
    this.#pi.sendUserMessage(text, { expandPromptTemplates: true });
    if (!ctx.hasUI) await over;
  }

  /** @throws InvalidValue */
  settings(ctx: ExtensionContext, { scope }: Inheritance = whereAmI()): Settings {
    checkVariableNames(Object.keys(process.env), inheritedEnv);
    return resolveSettings({
      flag: (name) => this.#pi.getFlag(name)?.toString(),
      options: this.options,
      env: inheritedEnv,
      project: readSettingsFile(projectSettingsPath(ctx.cwd)),
      user: readSettingsFile(userSettingsPath(this.options)),
      passedOn: labelOf(scope, "passedOn"),
    });
  }

  readerOf(ctx: ExtensionContext): Reader {
    return attempt(() => ctx.hasUI) ? "user" : isHeadlessCli(ctx) ? "script" : "host";
  }

  /** Shows a notice, or hands it to the host. On a host's stderr, it says which request it is about. */
  tell(ctx: ExtensionContext, lines: string | string[], level: NoticeLevel = "info", about?: Request): void {
    const { onNotice } = this.options;
    const { id: requestId, correlationId } = about ?? {};
    const reader = this.readerOf(ctx);
    if (onNotice) {
      const text = [lines].flat().map(printable).join("\n");
      attempt(() => onNotice({ text, level, requestId, correlationId }));
    } else if (about && reader !== "user") {
      const label = isPiCli() ? [] : [`[${correlationId ? `${correlationId} ` : ""}${requestId}]`];
      notify(ctx, [...label, lines].flat().join(" "), level);
    } else {
      notify(ctx, lines, level);
    }
  }

  /** Refused here, a prompt leaves no trace in the conversation, and a pending override stays. */
  #takes(text: string, byOwner: boolean, ctx: ExtensionContext): boolean {
    if (this.lifecycle.closed) return false;
    if (!this.isShut()) {
      const isTaken = this.steps !== undefined || this.#plan(ctx, byOwner) !== undefined;
      if (!isTaken && byOwner && isTui(ctx)) returnToEditor(ctx, text);
      return isTaken;
    }
    if (!byOwner) return false;
    this.tell(
      ctx,
      "Turn budget: the stopped request is still winding down, so this was kept but not run.",
      "warning",
    );
    if (isTui(ctx)) returnToEditor(ctx, text);
    return !isTui(ctx);
  }

  /** Fails closed: unless this gives a request, nothing runs. */
  #plan(ctx: ExtensionContext, byOwner: boolean): Pick<Run, "request" | "settings"> | undefined {
    const sessionId = ctx.sessionManager.getSessionId();
    const draft: RequestDraft = { sessionId, byOwner };
    this.#pi.events.emit(DRAFT_CHANNEL, draft);
    let around: Inheritance = {};
    const identity = () => ({
      name: "pi",
      sessionId,
      tracing: draft.tracing,
      correlationId:
        draft.correlationId ?? labelOf(around.scope, "correlationId") ?? this.options.correlationId,
    });

    try {
      around = whereAmI();
      const settings = this.settings(ctx, around);
      const { mistake } = this;
      // A script's later prompts were all written before it, but a host's user has been told now.
      if (!isHeadlessCli(ctx)) this.mistake = undefined;
      if (mistake) throw new InvalidValue(mistake);
      const { budgetMs, ...limits } = budgetFor(settings, byOwner ? this.override : undefined);
      const request = newRequest(
        {
          ...identity(),
          budgetMs,
          ceilingMs: settings.ceiling.budgetMs,
          limits,
          wrapUpPercent: settings.values.wrapUp,
          passedOn: budgetVariables(),
          nestedSpend: this.nestedSpend,
        },
        { ...around, scope: this.#caps.enclose(around.scope, settings.values, ctx) },
      );
      const refusal = refusalIn(request.parent, performance.now());
      if (refusal) return this.#refuse(ctx, request, refusal.reason, refusalNotice(request, refusal));
      const noCost = foreseeNoCost(request, ctx);
      if (noCost) throw new InvalidValue(`A dollar limit cannot hold: ${noCost}`);
      const { stop, model, count = 0 } = this.#unmeasured ?? {};
      const isLimited = request.standings().some(({ key }) => key === stop?.reason);
      if (stop && isLimited && count >= MOST_UNMEASURED && model === ctx.model?.id)
        throw new InvalidValue(describeUnmeasured(stop));
      return { request, settings };
    } catch (error) {
      return this.#refuse(ctx, newRequest(identity(), around), "invalid", (error as Error).message);
    }
  }

  #refuse(
    ctx: ExtensionContext,
    request: Request,
    reason: Parameters<Request["refuse"]>[0],
    why: string,
  ): undefined {
    request.subscribe(announceOn(this.#pi));
    request.refuse(reason);
    this.#ownPrompt?.end();
    this.tell(ctx, `Turn budget: ${why} The request was not run.`, "error", request);
    if (isHeadlessCli(ctx)) exitWith(reason === "invalid" ? EXIT_INVALID : EXIT_STOPPED);
  }

  #start(ctx: ExtensionContext, byOwner: boolean): void {
    const plan = this.#plan(ctx, byOwner);
    this.#refused = !plan;
    if (!plan) return;
    const override = byOwner ? this.override : undefined;
    if (byOwner) this.override = undefined;
    const { request } = plan;
    const steps = new Steps(request, ctx);
    this.steps = steps;
    this.latest = request;

    request.subscribe(announceOn(this.#pi));
    for (const follower of this.#followers)
      request.subscribe(attempt(() => follower({ ...plan, steps, ctx, override })) ?? {});
    request.subscribe({
      onStop: () => {
        steps.chargeCutCalls();
        this.lifecycle.abort(ctx);
      },
      onRecord: ({ type }) => {
        if (type !== "settled") return;
        this.#caps.markCharged();
        const stop = request.unmeasured;
        this.#unmeasured = stop && { stop, model: ctx.model?.id, count: (this.#unmeasured?.count ?? 0) + 1 };
      },
      onTick: () => isDisposed(ctx) && this.close(ctx),
    });
    request.arm();
  }

  #settle(ending: Ending): void {
    this.steps?.settle(ending);
    this.steps = undefined;
    this.#refused = false;
    this.#ownPrompt?.end();
  }
}
