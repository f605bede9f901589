// Jaeger 2 on its built-in configuration, as examples/jaeger runs it, less the listeners that Pi has no use for.
import { fetchOk, freeAddress, serve } from "./programs.ts";

interface Span {
  spanID: string;
  operationName: string;
  startTime: number;
  references: { spanID: string }[];
  tags: { key: string; value: unknown }[];
}

export interface Trace {
  spans: Span[];
}

export const tagsOf = (span: Span) => Object.fromEntries(span.tags.map(({ key, value }) => [key, value]));

/** The span names, each indented under its parent. A span whose parent is missing is left out. */
export function outline({ spans }: Trace, parentId?: string): string[] {
  return spans
    .filter(({ references }) => references[0]?.spanID === parentId)
    .sort((a, b) => a.startTime - b.startTime)
    .flatMap((span) => [span.operationName, ...outline({ spans }, span.spanID).map((line) => `  ${line}`)]);
}

export async function startJaeger() {
  const [ui, uiGrpc, http, grpc] = await Promise.all(Array.from({ length: 4 }, freeAddress));
  const settings = {
    "service.extensions": "[jaeger_storage, jaeger_query]",
    "service.pipelines.traces.receivers": "[otlp]",
    "service.telemetry.metrics.level": "none",
    "extensions.jaeger_query.http.endpoint": ui,
    "extensions.jaeger_query.grpc.endpoint": uiGrpc,
    "receivers.otlp.protocols.http.endpoint": http,
    "receivers.otlp.protocols.grpc.endpoint": grpc,
  };
  const { close } = await serve("jaeger", {
    args: Object.entries(settings).map(([path, value]) => `--set=${path}=${value}`),
    env: { OTEL_TRACES_SAMPLER: "always_off" },
    ready: () => Promise.all([fetchOk(`http://${ui}/api/services`), fetch(`http://${http}`)]),
  });
  return {
    close,
    http: `http://${http}`,
    grpc: `http://${grpc}`,

    /** The search that the UI makes. */
    async search(tags: Record<string, string> = {}): Promise<Trace[]> {
      const query = new URLSearchParams({ service: "pi", tags: JSON.stringify(tags), limit: "100" });
      const response = await fetchOk(`http://${ui}/api/traces?${query}`);
      return ((await response.json()) as { data: Trace[] }).data;
    },
  };
}
