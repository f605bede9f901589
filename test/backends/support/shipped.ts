// The files in examples/grafana, as the servers and Grafana read them.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseDocument } from "yaml";
import dashboard from "../../../examples/grafana/dashboard.json";
import { ROOT } from "../../support/pi.ts";

export const GRAFANA_DIR = join(ROOT, "examples/grafana");

/** A shipped file, with a new value at each dotted path. Tests change only addresses and waits. */
export function shipped(name: string, changes: Record<string, unknown> = {}): string {
  const document = parseDocument(readFileSync(join(GRAFANA_DIR, name), "utf8"));
  for (const [path, value] of Object.entries(changes)) document.setIn(path.split("."), value);
  return document.toString();
}

const DEFAULT_PICKS = { job: ".*", service: "pi", repository: ".*", host: ".*", __range: "1h" };

export type Picks = Partial<typeof DEFAULT_PICKS>;

/** Fills in the dashboard's variables, as Grafana does. */
export function withPicks(text: string, picks: Picks = {}): string {
  const values = { ...DEFAULT_PICKS, ...picks, __from: "now-1h", __to: "now" };
  return text.replace(/\$(?:(\w+)|\{(\w+)(?::pipe)?\})/g, (_, bare, braced) => values[bare ?? braced]);
}

export const PANELS = dashboard.panels;

const queriesOf = (uid: string) =>
  PANELS.filter(({ datasource }) => datasource?.uid === uid).flatMap(({ title, targets }) =>
    targets.map(({ refId, expr, query }) => ({ title, refId, text: expr ?? query })),
  );

export const PROMQL = queriesOf("prometheus");

/** The tables' queries, and those that a click on a figure opens. */
export const TRACEQL = [
  ...queriesOf("tempo"),
  ...PANELS.flatMap(({ title, fieldConfig }) =>
    (fieldConfig?.defaults.links ?? []).map(({ url }) => {
      const panes = JSON.parse(new URL(url, "http://grafana").searchParams.get("panes"));
      return { title, text: panes.traces.queries[0].query };
    }),
  ),
];
