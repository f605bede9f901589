// One OTLP endpoint for Pi, with real Jaeger, Prometheus and Alertmanager behind it.
import { decodePoints, decodeSpans, startCollector } from "../../support/collector.ts";
import { startJaeger } from "./jaeger.ts";
import { startAlertmanager, startPrometheus } from "./prometheus.ts";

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
  const prometheus = await keep(startPrometheus([alertmanager.address]));

  let relayed: Promise<void> = Promise.resolve();
  const otlp = await keep(
    startCollector({
      // Like a Collector, it answers first and forwards in order afterwards.
      misbehave({ path, decoded: sent }) {
        relayed = relayed.then(() =>
          path === "/v1/traces" ? jaeger.write(decodeSpans(sent)) : prometheus.write(decodePoints(sent)),
        );
      },
    }),
  );
  return { otlp, jaeger, prometheus, alertmanager, relayed: () => relayed };
}
