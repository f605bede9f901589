import type { Tracer } from "@opentelemetry/api";
import { mapOnto, type TelemetryOptions } from "../../exporters/otel/host-tracer.ts";
import { underParent } from "../../exporters/otel/under-parent.ts";
import type { StorageOptions } from "../store/folder.ts";
import type { NoticeOptions } from "../support/notice.ts";
import { extension } from "./export-extension.ts";
import type { Extension } from "./load-once.ts";

export interface OtelExportOptions
  extends StorageOptions,
    NoticeOptions,
    Pick<TelemetryOptions, "meter" | "parent"> {
  /** Spans go to this tracer, and the host delivers them. Without it, the `OTEL_*` variables decide. */
  tracer?: Tracer;
  /** Whether model requests carry `traceparent`, which tells the provider the trace's ID. */
  propagateToModel?: boolean;
}

/** The exporter, for an SDK host's `extensionFactories`. */
export function otelExport({ tracer, meter, parent, ...options }: OtelExportOptions = {}): Extension {
  return extension.withOptions(
    tracer
      ? { hostTracing: mapOnto({ tracer, meter, parent }), propagateToModel: options.propagateToModel }
      : { ...options, adapt: (builtIn) => underParent(builtIn, parent) },
  );
}
