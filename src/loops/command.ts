import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { completeWords } from "../pi/completions.ts";
import { notify } from "../pi/notices.ts";
import { attempt } from "../support/attempt.ts";
import { printable } from "../support/printable.ts";
import { describeTriggers, type LoopsCommand, nextWords, parseLoopsCommand } from "./core/command-line.ts";
import { describeObstacle, type StoredTrigger } from "./core/definition.ts";
import type { TriggerId } from "./core/payload.ts";
import type { Relay } from "./relay.ts";
import type { Store } from "./store.ts";

export const COMMAND_NAME = "loops";

export type CommandHandler = (args: string, ctx: ExtensionContext) => Promise<void>;

/** @throws Error where there is nobody to ask. */
function confirm(ctx: ExtensionContext, question: string, details: string): Promise<boolean> {
  if (!ctx.hasUI) throw new Error("This needs your confirmation, so run it in interactive Pi.");
  return ctx.ui.confirm(question, details.split("\n").map(printable).join("\n"));
}

/** Calls `changed` after each command, and gives the command's handler. */
export function registerLoopsCommand(
  pi: ExtensionAPI,
  store: Store,
  relay: Relay,
  changed: () => void,
): CommandHandler {
  async function watch(goal: string, ctx: ExtensionContext): Promise<string> {
    const terms = `Each event will run it in ${store.project}, with Pi's tools, without asking again.`;
    if (!(await confirm(ctx, "Create a trigger for this goal?", `${goal}\n\n${terms}`))) {
      return "No trigger was created.";
    }
    return `Created ${store.create(goal)}`;
  }

  function existing(id: TriggerId): StoredTrigger {
    const trigger = store.find(id);
    if (!trigger) throw new Error(describeObstacle(id, trigger));
    return trigger;
  }

  function setEnabled(id: TriggerId, enabled: boolean): void {
    const trigger = existing(id);
    if (trigger.state === "damaged") throw new Error(describeObstacle(id, trigger));
    store.save({ ...trigger.definition, enabled });
  }

  async function remove(id: TriggerId, ctx: ExtensionContext): Promise<string> {
    const trigger = existing(id);
    const details = trigger.state === "damaged" ? `Damaged: ${trigger.damage}.` : trigger.definition.goal;
    if (!(await confirm(ctx, `Delete ${id}?`, details))) return `Kept ${id}`;
    relay.cancel(id);
    store.remove(id);
    return `Deleted ${id}`;
  }

  async function run(command: LoopsCommand, ctx: ExtensionContext): Promise<string | string[]> {
    switch (command.action) {
      case "status":
        return describeTriggers(store.list(), relay.workloadOf);
      case "watch":
        return watch(command.goal, ctx);
      case "stop":
        // First, so that the run stops even if its file is gone or cannot be written.
        relay.cancel(command.id);
        setEnabled(command.id, false);
        return `Paused ${command.id}`;
      case "resume":
        setEnabled(command.id, true);
        return `Resumed ${command.id}`;
      case "delete":
        return remove(command.id, ctx);
    }
  }

  const handler: CommandHandler = async (args, ctx) => {
    try {
      const reply = await run(parseLoopsCommand(args), ctx);
      changed();
      notify(ctx, reply);
    } catch (error) {
      notify(ctx, (error as Error).message, "error");
    }
  };

  pi.registerCommand(COMMAND_NAME, {
    description: "Let an outside event start a goal that you confirm now, and manage those triggers",
    getArgumentCompletions: completeWords((before) => nextWords(before, () => attempt(store.list) ?? [])),
    handler,
  });
  return handler;
}
