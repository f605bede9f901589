import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { timeLeftBy } from "../core/scope.ts";
import { whereAmI } from "../kit/place.ts";
import { nextWords, parseBudgetCommand } from "../settings/command-line.ts";
import { budgetFor } from "../settings/resolve.ts";
import { BUDGET_NAMES, type Budget } from "../settings/table.ts";
import { InvalidValue } from "../settings/values.ts";
import { openHistory } from "../store/history.ts";
import { attempt } from "../support/attempt.ts";
import { describeBudget, spellBudget } from "../views/format.ts";
import { describeReport } from "../views/report.ts";
import { describeStatus } from "../views/status.ts";
import { isHeadlessCli } from "./cli.ts";
import { EXIT_INVALID, exitWith } from "./cli-process.ts";
import { completeWords } from "./completions.ts";
import { resumeStoppedWork } from "./resume.ts";
import type { Session } from "./session.ts";

export function registerBudgetCommand(pi: ExtensionAPI, session: Session): void {
  function setOverride(wanted: Budget, ctx: ExtensionContext): string {
    const ceiling = attempt(() => session.settings(ctx).ceiling) ?? {};
    const override = budgetFor({ values: {}, origins: {}, ceiling }, wanted);
    const lowered = BUDGET_NAMES.some((name) => override[name] !== wanted[name]);
    session.override = override;
    session.mistake = undefined;
    return `Next turn budget: ${describeBudget(override, spellBudget)}${lowered ? " (the most that the host allows)" : ""}`;
  }

  async function run(args: string, ctx: ExtensionContext): Promise<string | string[] | undefined> {
    const command = parseBudgetCommand(args);
    switch (command.action) {
      case "status":
        return describeStatus(
          session.settings(ctx),
          session.override,
          timeLeftBy(whereAmI().scope, performance.now()).ms,
        );
      case "report":
        return describeReport(openHistory(session.options, ctx.cwd).read(), command, Date.now());
      case "continue":
        return resumeStoppedWork(session, command.override, ctx);
      case "override":
        return setOverride(command.override, ctx);
    }
  }

  pi.registerCommand("budget", {
    description: "Show the turn budget, set it for the next request (30s), or report on past requests",
    getArgumentCompletions: completeWords(nextWords),
    async handler(args, ctx) {
      try {
        const reply = await run(args, ctx);
        if (reply) session.tell(ctx, reply);
      } catch (error) {
        if (!(error instanceof InvalidValue)) throw error;
        session.tell(ctx, `${error.message} Nothing was changed.`, "error");
        // With nobody there to read that, the next prompt would run without the limit that was meant.
        if (!ctx.hasUI) session.mistake = error.message;
        if (isHeadlessCli(ctx)) exitWith(EXIT_INVALID);
      }
    },
  });
}
