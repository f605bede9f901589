// `pi-turn-budget/pi`: the extensions as factories, for hosts that embed Pi.
export { flushTelemetry } from "../exporters/otel/flush.ts";
export { agentBudget } from "./agent-budget/extension.ts";
export { type LoopsOptions, loops } from "./loops/extension.ts";
export { type OtelExportOptions, otelExport } from "./pi/export-host.ts";
export { type TurnBudget, turnBudget } from "./pi/host.ts";
export type { TurnBudgetOptions } from "./pi/session.ts";
export type { Notice } from "./support/notice.ts";
