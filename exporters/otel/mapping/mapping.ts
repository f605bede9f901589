import { callerContext, lendTraceContext } from "../trace-context.ts";
import { createTelemetry, type Telemetry, type TelemetryOptions } from "./telemetry.ts";

export type Mapping = Pick<Telemetry, "handleEvent" | "handleActivity">;

export interface MappingOptions extends Pick<TelemetryOptions, "tracer" | "meter" | "onOpen" | "onClose"> {
  /** Whether the spans go anywhere, so that others may name them as their parent. */
  exportsSpans: boolean;
  /** Called when a request's last step has ended. */
  onSettled(): void;
}

export function createMapping({ exportsSpans, onOpen, onSettled, ...options }: MappingOptions): Mapping {
  const telemetry = createTelemetry({
    ...options,
    parent: callerContext(),
    onOpen(span, event) {
      if (exportsSpans) lendTraceContext(span, event);
      onOpen?.(span, event);
    },
  });
  return {
    handleEvent: telemetry.handleEvent,
    handleActivity(record) {
      telemetry.handleActivity(record);
      if ((record as { type?: unknown } | undefined)?.type === "settled") onSettled();
    },
  };
}
