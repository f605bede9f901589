import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { listenOnLoopback } from "../../support/servers.ts";
import { fetchOk, freeAddress, serve } from "./programs.ts";
import { shipped } from "./shipped.ts";

interface Alert {
  status: string;
  labels: Record<string, string>;
  annotations: Record<string, string>;
}

/** With a webhook plugged in where the shipped file says to. */
export async function startAlertmanager() {
  const notified: Alert[] = [];
  const webhook = await listenOnLoopback(
    createServer(async (request, response) => {
      notified.push(...((await json(request)) as { alerts: Alert[] }).alerts);
      response.end();
    }),
  );
  const address = await freeAddress();
  const { close } = await serve("prometheus-alertmanager", {
    args: ["--config.file=alertmanager.yaml", `--web.listen-address=${address}`, "--cluster.listen-address="],
    files: {
      "alertmanager.yaml": shipped("alertmanager.yaml", {
        "route.group_wait": "1s",
        "receivers.0.webhook_configs": [{ url: webhook.url }],
      }),
    },
    ready: () => fetchOk(`http://${address}/-/ready`),
  });
  return { address, notified, close: () => close().then(webhook.close) };
}
