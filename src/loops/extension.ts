import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { listen } from "../pi/bus.ts";
import { defineExtension } from "../pi/load-once.ts";
import { notify } from "../pi/notices.ts";
import type { StorageOptions } from "../store/folder.ts";
import { attempt } from "../support/attempt.ts";
import { COMMAND_NAME, type CommandHandler, registerLoopsCommand } from "./command.ts";
import { describeObstacle } from "./core/definition.ts";
import { type ParsedTrigger, parseTriggerPayload, TRIGGER_CHANNEL } from "./core/payload.ts";
import { openRelay, type Relay } from "./relay.ts";
import { createRunner } from "./runner.ts";
import { openStore } from "./store.ts";
import { manageLoopsTool, TOOL_NAME } from "./tool.ts";

export interface LoopsOptions extends StorageOptions {}

/** How many events are kept from before the session starts, when the project is not yet known. */
const EARLY_EVENTS_KEPT = 128;

function isPiLoopsLoaded(pi: ExtensionAPI): boolean {
  return (
    pi.getCommands().some(({ name, source }) => source === "extension" && name === COMMAND_NAME) ||
    pi.getAllTools().some(({ name }) => name === TOOL_NAME)
  );
}

function setUp(pi: ExtensionAPI, options: LoopsOptions): void {
  let active: { relay: Relay; syncTool(): void; command: CommandHandler } | undefined;
  /** Gone once the extension has either started or stepped aside. */
  let early: ParsedTrigger[] | undefined = [];

  /** Registers nothing before this, since only now can it be known whether Pi Loops has the names. */
  function activate(ctx: ExtensionContext): void {
    const events = early;
    early = undefined;
    if (!events || isPiLoopsLoaded(pi)) return;
    const store = openStore(options, ctx.cwd);
    const relay = openRelay(ctx, store, runner);
    const syncTool = manageLoopsTool(pi, store, relay, runner);
    active = { relay, syncTool, command: registerLoopsCommand(pi, store, relay, syncTool) };
    syncTool();
    const damaged = attempt(store.list)?.filter(({ state }) => state === "damaged") ?? [];
    const warnings = damaged.map((trigger) => `Loops: ${describeObstacle(trigger.id, trigger)}`);
    if (warnings.length > 0) notify(ctx, warnings, "warning");
    for (const event of events) relay.receive(event);
  }

  pi.on("session_start", (_event, ctx) => activate(ctx));

  pi.on("input", async ({ text, source }, ctx) => {
    // An SDK host may send no `session_start`, and then Pi has not found a first prompt's command.
    const [command] = (early && source !== "extension" && /^\/loops(?= |$)/.exec(text)) || [];
    activate(ctx);
    // Another Pi may have changed the triggers.
    active?.syncTool();
    if (!command || !active) return undefined;
    await active.command(text.slice(command.length), ctx);
    return { action: "handled" };
  });

  const runner = createRunner(pi);

  listen(pi, TRIGGER_CHANNEL, (data) => {
    const event = attempt(() => parseTriggerPayload(data)) ?? parseTriggerPayload(undefined);
    if (early && early.length < EARLY_EVENTS_KEPT) early.push(event);
    active?.relay.receive(event);
  });

  pi.on("session_shutdown", () => active?.relay.close());
}

const extension = defineExtension<LoopsOptions>("loops", setUp);

/** Event triggers, for an SDK host's `extensionFactories`. Make one for each session. */
export const loops = extension.withOptions;

export default extension.installed;
