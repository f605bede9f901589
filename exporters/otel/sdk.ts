// All of the SDK's wiring. No provider here is ever registered as global.
import { randomUUID } from "node:crypto";
import { defaultResource, resourceFromAttributes } from "@opentelemetry/resources";
import {
  AlwaysOnSampler,
  ParentBasedSampler,
  type SpanProcessor,
  TraceIdRatioBasedSampler,
  TracerProvider,
} from "@opentelemetry/sdk-trace";
import { name, version } from "../../package.json";
import type { ExportConfig } from "./config.ts";
import { type Batch, type StoredSpan, storeSpan } from "./transport/batch.ts";

const nothingToDo = async () => {};

function createSampler({ followsParent, share }: ExportConfig["sampling"]) {
  const root = share === 1 ? new AlwaysOnSampler() : new TraceIdRatioBasedSampler(share);
  return followsParent ? new ParentBasedSampler({ root }) : root;
}

export function startSdk(config: ExportConfig, onSpanEnd: (span: StoredSpan) => void) {
  // No detectors: the one for the process would export the command line, which holds the prompt.
  const resource = defaultResource().merge(
    resourceFromAttributes({
      "service.name": "pi",
      "service.version": version,
      "service.instance.id": randomUUID(),
      ...config.resource,
    }),
  );

  const processor: SpanProcessor = {
    onStart() {},
    onEnd: (span) => onSpanEnd(storeSpan(span)),
    forceFlush: nothingToDo,
    shutdown: nothingToDo,
  };
  const tracers = new TracerProvider({
    resource,
    sampler: createSampler(config.sampling),
    spanLimits: config.spanLimits,
    spanProcessors: [processor],
  });

  const emptyBatch: Batch = {
    version: 1,
    resource: resource.attributes as Batch["resource"],
    scope: { name, version },
  };

  return { tracer: tracers.getTracer(name, version), emptyBatch };
}
