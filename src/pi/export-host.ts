import type { Tracer } from "@opentelemetry/api";
import { createTelemetry, type TelemetryOptions } from "../../exporters/otel/mapping/telemetry.ts";
import { lendTraceContext } from "../../exporters/otel/trace-context.ts";
import { extension } from "./export-extension.ts";
import type { Extension } from "./load-once.ts";
import type { StorageOptions } from "./storage.ts";

export interface OtelExportOptions extends StorageOptions, Pick<TelemetryOptions, "meter" | "parent"> {
  /** Spans go to this tracer, and the host delivers them. Without it, the `OTEL_*` variables decide. */
  tracer?: Tracer;
}

/** The exporter, for an SDK host's `extensionFactories`. */
export function otelExport({ tracer, meter, parent, ...storage }: OtelExportOptions = {}): Extension {
  if (!tracer) return extension.withOptions(storage);
  const sink = createTelemetry({ tracer, meter, parent, onOpen: lendTraceContext });
  return extension.withOptions({ hostSink: { use: (task) => task(sink), load: () => undefined } });
}
