import { freeAddress, serve } from "./programs.ts";
import { shipped } from "./shipped.ts";

/** The Collector of examples/grafana/fleet, in front of Jaeger and Prometheus. */
export async function startFleetCollector(jaeger: { http: string }, prometheus: { otlp: string }) {
  const [http, grpc] = await Promise.all([freeAddress(), freeAddress()]);
  const config = shipped("fleet/collector.yaml", {
    "receivers.otlp.protocols.http.endpoint": http,
    "receivers.otlp.protocols.grpc.endpoint": grpc,
    "exporters.otlp_http.endpoint": prometheus.otlp,
    "exporters.otlp_http.traces_endpoint": `${jaeger.http}/v1/traces`,
    "service.telemetry.metrics.level": "none",
  });
  const start = () =>
    serve("collector", {
      args: ["--config=collector.yaml"],
      files: { "collector.yaml": config },
      ready: () => fetch(`http://${http}`),
    });
  const starts = [await start()];

  return {
    http: `http://${http}`,
    grpc: `http://${grpc}`,
    close: () => starts.at(-1).close(),
    complaints: () => starts.flatMap(({ log }) => log().match(/^\S+\t(warn|error)\t.*/gm) ?? []),
    async restart(whileDown?: () => Promise<unknown>) {
      await starts.at(-1).stop("SIGTERM");
      await whileDown?.();
      starts.push(await start());
    },
  };
}
