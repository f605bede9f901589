import { fetchOk, freeAddress, serve } from "./programs.ts";
import { type Picks, PROMQL, shipped, withPicks } from "./shipped.ts";

type Labels = Record<string, string>;

interface Group {
  name: string;
  evaluationTime: number;
  rules: { name: string; query: string; health: string }[];
}

export type Prometheus = Awaited<ReturnType<typeof startPrometheus>>;

export async function startPrometheus({ alertmanagers = [] as string[], every = "1s" } = {}) {
  const address = await freeAddress();
  const { close } = await serve("prometheus", {
    args: ["--config.file=prometheus.yaml", `--web.listen-address=${address}`, "--web.enable-otlp-receiver"],
    files: {
      "prometheus.yaml": shipped("prometheus.yaml", {
        "global.evaluation_interval": every,
        "alerting.alertmanagers.0.static_configs.0.targets": alertmanagers,
      }),
      "rules.yaml": shipped("rules.yaml", { "groups.1.interval": every }),
      "alerts.yaml": shipped("alerts.yaml"),
    },
    ready: () => fetchOk(`http://${address}/-/ready`),
  });

  async function api<Data>(path: string, parameters: Record<string, string> = {}): Promise<Data> {
    const response = await fetchOk(`http://${address}/api/v1/${path}?${new URLSearchParams(parameters)}`);
    return ((await response.json()) as { data: Data }).data;
  }

  async function query(expr: string, atMs = Date.now()) {
    type Vector = { result: { metric: Labels; value: [number, string] }[] };
    const { result } = await api<Vector>("query", { query: expr, time: String(atMs / 1000) });
    return result.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }));
  }

  const values = async (expr: string, atMs?: number) => (await query(expr, atMs)).map(({ value }) => value);
  const groups = async () => (await api<{ groups: Group[] }>("rules")).groups;
  const panelQueries = (name: string, picks?: Picks) =>
    PROMQL.filter(({ title }) => title === name).map(({ text }) => withPicks(text, picks));

  /** Such as `{ completed: 2, time: 1 }`, for a result with one label. */
  const table = async (expr: string) =>
    Object.fromEntries((await query(expr)).map(({ labels, value }) => [Object.values(labels).join(), value]));

  return {
    close,
    otlp: `http://${address}/api/v1/otlp`,
    values,
    table,
    groups,
    rules: async () => (await groups()).flatMap(({ rules }) => rules),
    series: (selector: string) => api<Labels[]>("series", { "match[]": selector }),
    stops: () => table("sum by (pi_turn_budget_stop_reason) (job:pi_turn_budget_requests:increase1h)"),
    /** The figures that a panel of the dashboard shows now. */
    panel: async (title: string, picks?: Picks) =>
      (await Promise.all(panelQueries(title, picks).map((expr) => values(expr)))).flat(),
    bars: (title: string, picks?: Picks) => table(panelQueries(title, picks)[0]),
  };
}
