import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { registerBudgetCommand } from "./command.ts";
import { showBudget } from "./countdown.ts";
import { watchDialogs } from "./dialogs.ts";
import { registerHooks } from "./hooks.ts";
import { keepRecords } from "./keeping.ts";
import { defineExtension } from "./load-once.ts";
import { showReceipts } from "./receipts.ts";
import { keepStoppedWork } from "./resume.ts";
import { Session, type TurnBudgetOptions } from "./session.ts";
import { ShellCommands } from "./shell-commands.ts";
import { countSideCalls } from "./side-calls.ts";
import { registerSteering } from "./steering.ts";
import { handleStops } from "./stops.ts";

export interface ExtensionOptions extends TurnBudgetOptions {
  /** Gives a host's factory the session, also when an installed copy of the package runs it. */
  onSession(session: Session): void;
}

function setUp(pi: ExtensionAPI, options: Partial<ExtensionOptions>): void {
  const session = new Session(pi, options);
  session.follow(() => void options.onSession?.(session));
  const commands = new ShellCommands(session);
  registerHooks(pi, session, commands);
  countSideCalls(pi, session);
  keepRecords(pi, session);
  showReceipts(pi, session);
  registerSteering(pi, session);
  // After that, which may bring an override from the last session.
  showBudget(pi, session);
  session.follow(watchDialogs);
  handleStops(pi, session, commands);
  keepStoppedWork(pi, session);

  pi.registerFlag("budget", {
    type: "string",
    description: "Time limit for each request, such as 30s, 2m or 1h",
  });
  pi.registerFlag("wrap-up", {
    type: "string",
    description:
      "Tell the model to finish at this share of the budget, such as 80%, and keep time for its answer",
  });
  registerBudgetCommand(pi, session);
}

export const extension = defineExtension<ExtensionOptions>("turn-budget", setUp);

export default extension.installed;
