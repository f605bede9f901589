import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { CORRELATION_CHANNEL, type CorrelationQuery } from "../contract/correlation.ts";
import { type BudgetedRun, startRun } from "../turn-budget/budgeted-run.ts";
import { EXIT_REFUSED, exitWith } from "../turn-budget/cli-process.ts";
import { type BudgetState, registerBudgetCommand } from "../turn-budget/command.ts";
import {
  type BudgetOptions,
  InvalidValue,
  type Plan,
  planRequest,
  readSettings,
} from "../turn-budget/core/policy.ts";
import { enforceLatch } from "../turn-budget/enforcement.ts";
import { openHistory } from "../turn-budget/history.ts";
import { observeActivities } from "../turn-budget/observation.ts";
import { watchPrices } from "../turn-budget/pricing.ts";
import { inheritedEnv } from "./child-env.ts";
import { isHeadlessCli } from "./cli.ts";
import { defineExtension } from "./load-once.ts";
import { notify } from "./notices.ts";
import { watchRequests } from "./requests.ts";
import type { StorageOptions } from "./storage.ts";

export interface TurnBudgetOptions extends BudgetOptions, StorageOptions {}

function setUp(pi: ExtensionAPI, options: TurnBudgetOptions): void {
  let run: BudgetedRun | undefined;
  let lastRun: BudgetedRun | undefined;
  let refused = false;
  const priceProblem = watchPrices(pi);

  const state: BudgetState = {
    settings: () => readSettings({ options, flag: pi.getFlag("budget")?.toString(), env: inheritedEnv }),
    history: (ctx) => openHistory(options, ctx.cwd),
  };

  /** Fails closed: without a plan, nothing runs. */
  function planOrRefuse(ctx: ExtensionContext, byOwner: boolean): Plan | undefined {
    try {
      const plan = planRequest(state.settings(), byOwner ? state.override : undefined, Date.now());
      const problem = priceProblem(plan, ctx);
      if (problem) throw new InvalidValue(problem);
      return plan;
    } catch (error) {
      notify(ctx, `Turn budget: ${(error as Error).message} The request was not run.`, "error");
      if (isHeadlessCli(ctx)) exitWith(EXIT_REFUSED);
      return undefined;
    }
  }

  function askForCorrelationId(plan: Plan): void {
    const query: CorrelationQuery = {
      answer(correlationId) {
        plan.correlationId = correlationId;
      },
    };
    pi.events.emit(CORRELATION_CHANNEL, query);
  }

  const isShut = () => refused || requests.closed || (run?.request.isStopped() ?? false);

  const requests = watchRequests(pi, {
    isStopped: isShut,
    start(ctx, byOwner) {
      const plan = planOrRefuse(ctx, byOwner);
      refused = !plan;
      if (!plan) return;
      if (byOwner) state.override = undefined;
      else askForCorrelationId(plan);

      const abort = () => requests.abort(ctx);
      const close = () => {
        requests.close();
        abort();
      };
      run = lastRun = startRun(pi, ctx, plan, {
        abort,
        close,
        reopen: requests.reopen,
        remember: state.history(ctx).append,
      });
    },
    settle(ending) {
      run?.settle(ending);
      run = undefined;
      refused = false;
    },
  });

  // Refused here, a prompt leaves no trace in the conversation, and a pending override stays.
  pi.on("input", ({ source }, ctx) => {
    if (requests.closed) return { action: "handled" };
    if (run || planOrRefuse(ctx, source !== "extension")) return undefined;
    return { action: "handled" };
  });

  enforceLatch(pi, {
    request: () => run?.request,
    isShut,
    checkPrice(ctx) {
      const problem = run && priceProblem(run.request.plan, ctx);
      if (problem) run?.refuse(problem);
    },
  });
  observeActivities(pi, () => run?.request);

  pi.on("session_shutdown", ({ reason }) => {
    if (reason === "quit") lastRun?.boundExit();
  });

  pi.registerFlag("budget", {
    type: "string",
    description: "Time limit for each request, such as 30s, 2m or 1h",
  });
  registerBudgetCommand(pi, state);
}

const extension = defineExtension<TurnBudgetOptions>("turn-budget", setUp);

/** The turn budget, for an SDK host's `extensionFactories`. Make one for each session. */
export const turnBudget = extension.withOptions;

export default extension.installed;
