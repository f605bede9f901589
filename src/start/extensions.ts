// One bundle holds all four extensions, each under the name of its file in `dist`.
import agentBudget from "../agent-budget/extension.ts";
import loops from "../loops/extension.ts";
import otelExport from "../pi/export-extension.ts";
import turnBudget from "../pi/extension.ts";

export const EXTENSIONS = {
  "turn-budget": turnBudget,
  "otel-export": otelExport,
  "agent-budget": agentBudget,
  loops,
};
