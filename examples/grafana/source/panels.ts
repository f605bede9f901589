// The kinds of panel that the dashboard is made of.
import * as bargauge from "@grafana/grafana-foundation-sdk/bargauge";
import * as common from "@grafana/grafana-foundation-sdk/common";
import * as grafana from "@grafana/grafana-foundation-sdk/dashboard";
import * as prometheus from "@grafana/grafana-foundation-sdk/prometheus";
import * as stat from "@grafana/grafana-foundation-sdk/stat";
import * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";

export const PROMETHEUS = { type: "prometheus", uid: "prometheus" };
export const TEMPO = { type: "tempo", uid: "tempo" };

export const query = (refId: string, expr: string) =>
  new prometheus.DataqueryBuilder().refId(refId).expr(expr);

/** Green, and orange from `value` up. */
export const warnAt = (value?: number) =>
  new grafana.ThresholdsConfigBuilder()
    .mode(grafana.ThresholdsMode.Absolute)
    .steps([{ value: null, color: "green" }, ...(value ? [{ value, color: "orange" }] : [])]);

const lastValue = () => new common.ReduceDataOptionsBuilder().calcs(["lastNotNull"]);

export const figure = (title: string, expr: string) =>
  new stat.PanelBuilder()
    .title(title)
    .datasource(PROMETHEUS)
    .span(4)
    .height(4)
    .noValue("0")
    .thresholds(warnAt())
    .graphMode(common.BigValueGraphMode.None)
    .reduceOptions(lastValue())
    .withTarget(query("figure", expr).instant());

export const graph = (title: string) =>
  new timeseries.PanelBuilder()
    .title(title)
    .description("Each point covers the hour before it.")
    .datasource(PROMETHEUS)
    .span(12)
    .height(8)
    .min(0)
    .legend(new common.VizLegendOptionsBuilder().showLegend(true));

export const bars = (title: string, target: prometheus.DataqueryBuilder) =>
  new bargauge.PanelBuilder()
    .title(title)
    .datasource(PROMETHEUS)
    .span(6)
    .height(8)
    .min(0)
    .thresholds(warnAt())
    .orientation(common.VizOrientation.Horizontal)
    .reduceOptions(lastValue())
    .withTarget(target.instant());

/** Opens these traces in Explore, for the picked time range. */
export function linkTo(traceQl: string) {
  const queries = [{ refId: "A", datasource: TEMPO, queryType: "traceql", query: traceQl }];
  const pane = { datasource: TEMPO.uid, queries, range: { from: `\${__from}`, to: `\${__to}` } };
  // Grafana fills in the variables, so they must stay readable.
  const panes = encodeURIComponent(JSON.stringify({ traces: pane })).replace(
    /%24%7B.*?%7D/g,
    decodeURIComponent,
  );
  return [new grafana.DashboardLinkBuilder("Traces").url(`/explore?schemaVersion=1&panes=${panes}`)];
}
