import * as common from "@grafana/grafana-foundation-sdk/common";
import * as grafana from "@grafana/grafana-foundation-sdk/dashboard";
import * as prometheus from "@grafana/grafana-foundation-sdk/prometheus";
import * as table from "@grafana/grafana-foundation-sdk/table";
import * as tempo from "@grafana/grafana-foundation-sdk/tempo";
import * as text from "@grafana/grafana-foundation-sdk/text";
import { bars, figure, graph, linkTo, PROMETHEUS, query, TEMPO, warnAt } from "./panels.ts";
import { growth, HOST, OUTERMOST, REPOSITORY, raw, recorded, STOP_REASONS, sumBy } from "./promql.ts";
import { RUNBOOK } from "./runbook.ts";
import { requests, spans, stoppedBy, TRACE_TABLES } from "./traces.ts";

const PICKED = ['job=~"$job"', `${REPOSITORY}=~"$repository"`, `${HOST}=~"$host"`];
const EXPIRED = 'pi_turn_budget_outcome="expired"';
const RELEASED = 'pi_turn_budget_outcome="released"';
const WRAPPED_UP = 'pi_turn_budget_stop_reason="wrap_up"';

/** For graphs, whose every point covers the hour before it. */
const hourly = (name: string, ...matchers: string[]) =>
  recorded(`${name}:increase1h`, ...PICKED, ...matchers);
const daily = (...matchers: string[]) => `sum(sum_over_time(${hourly("requests", ...matchers)}[1d]))`;

/** For totals, which cover the picked time range exactly and include late reports. */
const inRange = (name: string, ...matchers: string[]) =>
  growth(raw(name, ...PICKED, ...matchers), "$__range");
const total = (name: string, ...matchers: string[]) => `sum(${inRange(name, OUTERMOST, ...matchers)})`;

const unknown = `sum(${recorded("unknown:count1h", ...PICKED)})`;

const share = (part: string, whole: string) => `(${part} or 0 * ${whole}) / (${whole} > 0)`;

const totals = [
  figure("Expiry rate", share(total("requests_total", EXPIRED), total("requests_total")))
    .description("Expired requests as a share of all that ended. A stop by a spend limit is not an expiry.")
    .unit("percentunit")
    .noValue("No requests")
    .thresholds(warnAt(0.1))
    .dataLinks(linkTo(stoppedBy("time"))),

  figure("Requests", total("requests_total"))
    .description("Outermost requests that were released or expired.")
    .decimals(0)
    .dataLinks(linkTo(requests())),

  figure("Wrapped up", total("requests_total", WRAPPED_UP))
    .description("Requests that were cut short to get a last answer.")
    .decimals(0)
    .dataLinks(linkTo(stoppedBy("wrap_up"))),

  figure("Refused", total("refused_total"))
    .description("Requests that never ran. They have no trace.")
    .decimals(0)
    .thresholds(warnAt(1)),

  figure("Cost", `sum(${inRange("cost_total")})`)
    .description("What Pi's prices make of the tokens used, sub-agents' included.")
    .unit("currencyUSD")
    .decimals(2)
    .dataLinks(linkTo(TRACE_TABLES.cost.query)),

  figure("Unknown outcomes, last hour", unknown)
    .description(
      "Requests whose process fell silent before they ended. The fleet's Collector cannot count them.",
    )
    .noValue("No data")
    .thresholds(warnAt(1))
    .dataLinks(linkTo(TRACE_TABLES.unknown.query)),
];

const rate = (title: string) =>
  graph(title)
    .unit("percentunit")
    .thresholds(warnAt(0.1))
    .thresholdsStyle(
      new common.GraphThresholdsStyleConfigBuilder().mode(common.GraphThresholdsStyleMode.Dashed),
    )
    .dataLinks(linkTo(stoppedBy(STOP_REASONS.time)));

const trends = [
  rate("Expiry rate over days")
    .description("Each point covers the day before it.")
    .withTarget(query("expired", share(daily(EXPIRED), daily())).legendFormat("expired"))
    .withTarget(query("wrapped up", share(daily(WRAPPED_UP), daily())).legendFormat("wrapped up")),

  rate("Expiry rate by service").withTarget(
    query(
      "rate",
      share(sumBy("job", hourly("requests", EXPIRED)), sumBy("job", hourly("requests"))),
    ).legendFormat("{{job}}"),
  ),

  graph("Requests by stop reason")
    .decimals(0)
    .fillOpacity(40)
    .stacking(new common.StackingConfigBuilder().mode(common.StackingMode.Normal))
    .withTarget(
      query("ended", sumBy("pi_turn_budget_stop_reason", hourly("requests"))).legendFormat(
        "{{pi_turn_budget_stop_reason}}",
      ),
    )
    .withTarget(query("refused", `sum(${hourly("refused")})`).legendFormat("refused"))
    .withTarget(query("unknown", unknown).legendFormat("unknown"))
    .dataLinks(linkTo(stoppedBy(`\${__field.labels.pi_turn_budget_stop_reason}`))),

  graph("Cost per hour")
    .unit("currencyUSD")
    .withTarget(query("cost", sumBy("job", hourly("cost"))).legendFormat("{{job}}"))
    .dataLinks(linkTo(TRACE_TABLES.cost.query)),
];

const SPENDERS = [
  { name: "repository", label: REPOSITORY, attribute: "resource.vcs.repository.name" },
  { name: "person", label: "user_name", attribute: "resource.user.name" },
  { name: "model", label: "gen_ai_request_model", attribute: "span.gen_ai.request.model" },
  { name: "tool", label: "gen_ai_tool_name", attribute: "span.gen_ai.tool.name" },
];

const ranking = (what: string, unit: string, metric: string, ...matchers: string[]) =>
  SPENDERS.map(({ name, label, attribute }) =>
    bars(
      `${what} by ${name}`,
      query(
        "top",
        `topk(10, ${sumBy(label, inRange(metric, ...matchers, `${label}!=""`))} > 0)`,
      ).legendFormat(`{{${label}}}`),
    )
      .unit(unit)
      .noValue(attribute.startsWith("resource") ? "Needs PI_TURN_BUDGET_ATTRIBUTION" : "None")
      .dataLinks(linkTo(spans(`${attribute} = "\${__field.labels.${label}}"`))),
  );

const PER_PROCESS = [OUTERMOST, RELEASED, 'instance!~"collector-.*"'];

// Pi's buckets are too wide to read a percentile from, but a process's sum and count are exact.
// The fleet's Collector has no processes, and narrow buckets instead.
const ninetieth = `\
quantile(0.9,
  (${inRange("duration_seconds_sum", ...PER_PROCESS)})
  / ((${inRange("duration_seconds_count", ...PER_PROCESS)}) > 0)
)
or histogram_quantile(0.9, ${sumBy("le", inRange("duration_seconds_bucket", RELEASED, 'instance=~"collector-.*"'))})`;

const durations = [
  graph("Duration against budget")
    .description(
      "Released requests over the hour before each point. " +
        "Where budgets differ, the budget line is their mean, weighted by the share used.",
    )
    .unit("s")
    .withTarget(
      query(
        "mean",
        `sum(${hourly("duration_seconds_sum", RELEASED)}) / (sum(${hourly("duration_seconds_bucket", RELEASED, 'le="+Inf"')}) > 0)`,
      ).legendFormat("mean"),
    )
    .withTarget(
      query(
        "budget",
        `sum(${hourly("duration_seconds_sum")}) / (sum(${hourly("utilization_sum")}) > 0)`,
      ).legendFormat("budget"),
    )
    .dataLinks(linkTo(requests())),

  figure("90th percentile, by process", ninetieth)
    .description("The duration of released requests. A session with several counts once, as their mean.")
    .unit("s")
    .noValue("No requests")
    .height(8)
    .dataLinks(linkTo(requests())),

  bars(
    "Share of budget used",
    query("share", sumBy("le", inRange("utilization_bucket", OUTERMOST, 'le!="+Inf"')))
      .format(prometheus.PromQueryFormat.Heatmap)
      .legendFormat("{{le}}"),
  )
    .description("Requests by the share of their time budget that they used. The last bar includes expiries.")
    .span(8)
    .decimals(0)
    .orientation(common.VizOrientation.Vertical)
    .dataLinks(linkTo(TRACE_TABLES.nearMiss.query)),
];

const traceTables = Object.values(TRACE_TABLES).map(({ id, title, query: traceQl }) =>
  new table.PanelBuilder()
    .id(id)
    .title(title)
    .description("A span's ID opens its trace in Tempo.")
    .datasource(TEMPO)
    .span(12)
    .height(8)
    .withTarget(
      new tempo.DataqueryBuilder()
        .refId("traces")
        .queryType("traceql")
        .tableType(tempo.SearchTableType.Spans)
        .limit(100)
        .query(traceQl),
    ),
);

const runbook = RUNBOOK.map(({ id, alert, text: content }) =>
  new text.PanelBuilder()
    .id(id)
    .title(alert)
    .span(12)
    .height(6)
    .mode(text.TextMode.Markdown)
    .content(content),
);

const picker = (name: string, label: string, ...matchers: string[]) =>
  new grafana.QueryVariableBuilder(name)
    .datasource(PROMETHEUS)
    .query(`label_values({${['__name__=~"job:pi_turn_budget_.+"', ...matchers].join(", ")}}, ${label})`)
    .refresh(grafana.VariableRefresh.OnTimeRangeChanged)
    .multi(true)
    .includeAll(true)
    .current({ text: "All", value: "$__all" });

const builder = new grafana.DashboardBuilder("Pi turn budgets")
  .uid("pi-turn-budget")
  .tags(["pi"])
  .time({ from: "now-7d", to: "now" })
  .refresh("1m")
  .tooltip(grafana.DashboardCursorSync.Crosshair)
  .withVariable(picker("job", "job").label("Service").allValue(".*"))
  .withVariable(picker("repository", REPOSITORY, 'job=~"$job"').label("Repository").allValue(".*"))
  .withVariable(picker("host", HOST, 'job=~"$job"').label("Host").allValue(".*"))
  // For TraceQL: Prometheus's job is the service's name after its namespace and a slash.
  .withVariable(
    picker("service", "job", 'job=~"$job"').regex("/([^\\/]+)$/").hide(grafana.VariableHide.HideVariable),
  );

const charts = {
  "In the picked time range": totals,
  "Is it getting worse?": trends,
  "What takes the time and the money?": [
    ...ranking("Time", "s", "time_seconds_total", OUTERMOST),
    ...ranking("Cost", "currencyUSD", "cost_total"),
  ],
  "How close to the budget?": durations,
};
for (const [index, panel] of Object.values(charts).flat().entries()) panel.id(index + 1);

for (const [index, [title, panels]] of Object.entries({
  ...charts,
  Traces: traceTables,
  Runbook: runbook,
}).entries()) {
  builder.withRow(new grafana.RowBuilder(title).id(301 + index));
  for (const panel of panels) builder.withPanel(panel);
}

export const dashboard = builder.build();
