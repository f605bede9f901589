import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { defineExtension, type Extension } from "../pi/load-once.ts";
import { attempt } from "../support/attempt.ts";
import { openBranchRegistry, saveUnsavedSession } from "./branch-registry.ts";
import { registerAgentBudgetCommand } from "./command.ts";
import { registerAgentBudgetTools } from "./tools.ts";

function setUp(pi: ExtensionAPI): void {
  const registry = openBranchRegistry(pi);
  /** Kept for completions, which Pi gives no context. */
  let session: ExtensionContext | undefined;

  function enterBranch(_event: unknown, ctx: ExtensionContext): void {
    session = ctx;
    registry.read(ctx);
  }

  pi.on("session_start", enterBranch);
  pi.on("session_tree", enterBranch);
  pi.on("session_shutdown", ({ reason }, ctx) => {
    if (reason !== "reload") saveUnsavedSession(ctx, registry);
  });

  const ids = () => attempt(() => session && registry.read(session).map(({ id }) => id)) ?? [];
  registerAgentBudgetCommand(pi, registry, ids);
  registerAgentBudgetTools(pi, registry);
}

const extension = defineExtension("agent-budget", setUp);

/** `/agent-budget` and its tools, for an SDK host's `extensionFactories`. Make one for each session. */
export const agentBudget: () => Extension = extension.withOptions;

export default extension.installed;
