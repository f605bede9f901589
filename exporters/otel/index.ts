// `pi-turn-budget/otel`: needs nothing of OpenTelemetry but its API.
export {
  createTelemetry,
  type EventSource,
  type Telemetry,
  type TelemetryOptions,
  traceBudgets,
} from "./host-tracer.ts";
