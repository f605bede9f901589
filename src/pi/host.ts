import { spawnEnv } from "../kit/environment.ts";
import { runAt } from "../kit/place.ts";
import { SETTING_NAMES } from "../settings/table.ts";
import type { Variables } from "../support/env.ts";
import { extension } from "./extension.ts";
import type { Extension } from "./load-once.ts";
import type { Session, TurnBudgetOptions } from "./session.ts";

const OPTION_NAMES = [...SETTING_NAMES, "correlationId", "agentDir", "onNotice"];

export interface TurnBudget extends Extension {
  /** For Pi's `createBashTool`: puts each command inside the request that runs it. */
  spawnHook<Command extends { env: Variables }>(command: Command): Command;
  /** For a tool's `execute`: sub-agents that `work` starts are inside that call, and its span is the active one. */
  inToolCall<Value>(toolCallId: string, work: () => Value): Value;
}

/** The turn budget, for an SDK host's `extensionFactories`. Make one for each session. */
export function turnBudget(options: TurnBudgetOptions = {}): TurnBudget {
  const unknown = Object.keys(options).find((name) => !OPTION_NAMES.includes(name));
  if (unknown) throw new TypeError(`The option ${unknown} is not one of ${OPTION_NAMES.join(", ")}.`);
  let session: Session | undefined;
  const onSession = (started: Session) => {
    session = started;
  };
  const forTools: Pick<TurnBudget, "spawnHook" | "inToolCall"> = {
    spawnHook(command) {
      const place = session?.place();
      return place ? { ...command, env: spawnEnv(place, command.env, options) } : command;
    },
    inToolCall(toolCallId, work) {
      const place = session?.place(toolCallId);
      return place ? runAt(place, work) : work();
    },
  };
  return Object.assign(extension.withOptions({ ...options, onSession }), forTools);
}
