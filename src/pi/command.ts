import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type BudgetCommand, nextWords, parseBudgetCommand, setsLimits } from "../settings/command-line.ts";
import type { Budget } from "../settings/table.ts";
import { InvalidValue } from "../settings/values.ts";
import { projectSettingsPath, userSettingsPath } from "../store/settings-files.ts";
import { attempt } from "../support/attempt.ts";
import { EXIT_INVALID } from "../support/exit-codes.ts";
import { isHeadlessCli, isTui } from "./cli.ts";
import { exitWith } from "./cli-process.ts";
import { completeWords } from "./completions.ts";
import { describeDoing, showNextBudget } from "./countdown.ts";
import { loadTerminal, showLast } from "./receipts.ts";
import { resumeStoppedWork } from "./resume.ts";
import type { Session } from "./session.ts";
import { clearOverride, extendRequest, lookAhead, setOverride } from "./steering.ts";

export function registerBudgetCommand(pi: ExtensionAPI, session: Session): void {
  async function showStatus(ctx: ExtensionContext): Promise<string[]> {
    const { describeStatus, describeProgress } = await loadTerminal();
    const { steps, override } = session;
    const { settings, inheritedMs } = lookAhead(session, ctx);
    return [
      ...describeStatus(settings, override, inheritedMs),
      ...(steps ? describeProgress(steps.request, describeDoing(steps, ctx.cwd)) : []),
    ];
  }

  async function save(budget: Budget, project: boolean, ctx: ExtensionContext): Promise<string[]> {
    const { saveDefaults, describeSaved } = await loadTerminal();
    const path = project ? projectSettingsPath(ctx.cwd) : userSettingsPath(session.options);
    saveDefaults(budget, project ? "project" : "user", path);
    session.mistake = undefined;
    return describeSaved(
      budget,
      path,
      attempt(() => lookAhead(session, ctx).settings),
    );
  }

  async function send(prompt: string, override: Budget, ctx: ExtensionContext): Promise<undefined> {
    if (session.request || !ctx.isIdle())
      throw new InvalidValue(
        "A request is still under way, so the prompt was not sent. To give that one more time, use /budget +2m.",
      );
    // Invalid settings would refuse the prompt, and leave its override to the next.
    lookAhead(session, ctx);
    session.tell(ctx, setOverride(session, override, ctx));
    await session.prompt(prompt, ctx);
  }

  /** An override or an extension comes before any `await`: a client's next prompt may be waiting already. */
  async function run(command: BudgetCommand, ctx: ExtensionContext): Promise<string | string[] | undefined> {
    switch (command.action) {
      case "override":
        return command.prompt
          ? send(command.prompt, command.override, ctx)
          : setOverride(session, command.override, ctx);
      case "clear":
        return clearOverride(session);
      case "extend":
        return void extendRequest(session, command.ms, ctx);
      case "continue":
        return resumeStoppedWork(session, command.override, ctx);
      case "default":
        return save(command.budget, command.project, ctx);
      case "status":
        return showStatus(ctx);
      case "last":
        return showLast(session, ctx);
      case "report":
        return (await loadTerminal()).showReport(session.options, ctx.cwd, command.period);
      case "help":
        return (await loadTerminal()).HELP;
    }
  }

  pi.registerCommand("budget", {
    description: "Show, set (30s), extend (+2m) or save the turn budget. See /budget help",
    getArgumentCompletions: completeWords(nextWords),
    async handler(args, ctx) {
      let command: BudgetCommand | undefined;
      try {
        command = parseBudgetCommand(args);
        const reply = await run(command, ctx);
        if (reply) session.tell(ctx, reply);
        showNextBudget(session, ctx);
      } catch (error) {
        // By name, as the bundle that loads late has a class of its own.
        if (!(error instanceof Error) || error.name !== "InvalidValue") throw error;
        session.tell(ctx, `${error.message} Nothing was changed.`, "error");
        // Where nobody may be there to read that, the next prompt would run without the limit that was meant.
        const lostLimits = command ? command.action === "default" : setsLimits(args);
        if (lostLimits && !isTui(ctx)) session.mistake = error.message;
        if (isHeadlessCli(ctx)) exitWith(EXIT_INVALID);
      }
    },
  });
}
