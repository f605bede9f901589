import { startAlertmanager } from "./alertmanager.ts";
import { startJaeger } from "./jaeger.ts";
import { startPrometheus } from "./prometheus.ts";

export type Stack = Awaited<ReturnType<typeof startStack>>;

/** `onClose` gets each server's end as soon as it runs, so that a later failure leaves none behind. */
export async function startStack(onClose: (close: () => Promise<void>) => void) {
  async function keep<Server extends { close(): Promise<void> }>(starting: Promise<Server>): Promise<Server> {
    const server = await starting;
    onClose(server.close);
    return server;
  }

  const jaeger = await keep(startJaeger());
  const alertmanager = await keep(startAlertmanager());
  const prometheus = await keep(startPrometheus({ alertmanagers: [alertmanager.address] }));
  const env = {
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${jaeger.http}/v1/traces`,
    OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: `${prometheus.otlp}/v1/metrics`,
  };
  return { jaeger, prometheus, alertmanager, env, keep };
}
