import { HOST, REPOSITORY, recorded, sumBy } from "./promql.ts";
import type { RuleGroup } from "./rules.ts";
import { runbookEntry } from "./runbook.ts";
import { TRACE_TABLES } from "./traces.ts";

interface Alert {
  alert: string;
  expr: string;
  summary: string;
  /** PromQL for what is to blame, with the repository and host still on it. */
  evidence: string;
  traces: { id: number };
  severity?: string;
  keepFiring?: boolean;
}

/** In a template's query, the service that the alert is about. */
const THIS_JOB = "job=%[1]q";
const SHARE = "{{ $value | humanizePercentage }} of recent {{ $labels.job }} requests";

const shareOver = (cause: string, threshold: number) => ({
  expr: `max by (job) (${recorded("trouble:ratio", `cause="${cause}"`)}) > ${threshold}`,
  evidence: recorded("trouble:increase1h", THIS_JOB, `cause="${cause}"`),
});

const releasedWithin = (share: string, ...matchers: string[]) =>
  recorded(
    "utilization_bucket:increase1h",
    ...matchers,
    'pi_turn_budget_outcome="released"',
    `le="${share}"`,
  );

const ALERTS: Alert[] = [
  {
    alert: "PiExpiryRateHigh",
    ...shareOver("time", 0.1),
    summary: `${SHARE} expired or were wrapped up.`,
    traces: TRACE_TABLES.time,
  },
  {
    alert: "PiRequestsFailing",
    ...shareOver("error", 0.25),
    summary: `${SHARE} failed.`,
    traces: TRACE_TABLES.error,
  },
  {
    alert: "PiSpendLimitsReached",
    ...shareOver("spend_limit", 0.25),
    summary: `${SHARE} were stopped by a spend limit.`,
    traces: TRACE_TABLES.spendLimit,
  },
  {
    alert: "PiRequestsRefused",
    ...shareOver("refused", 0.1),
    summary: `${SHARE} were refused.`,
    // A refused request has no trace. These are the requests that used up its allowance.
    traces: TRACE_TABLES.cost,
  },
  {
    alert: "PiSpendHigh",
    expr: `${sumBy("job", recorded("cost:increase1h"))} > 50`,
    summary: `{{ $labels.job }} spent {{ printf "$%.2f" $value }} in the last hour.`,
    evidence: recorded("cost:increase1h", THIS_JOB),
    traces: TRACE_TABLES.cost,
  },
  {
    alert: "PiBudgetNearlyUsed",
    expr: `\
(
  ${sumBy("job", releasedWithin("+Inf"))}
  - ${sumBy("job", releasedWithin("0.9"))}
)
/ (${sumBy("job", releasedWithin("+Inf"))} >= 10)
> 0.2`,
    summary:
      "{{ $value | humanizePercentage }} of the last hour's released {{ $labels.job }} requests " +
      "used over 90% of their budget.",
    evidence: `${releasedWithin("+Inf", THIS_JOB)} - ignoring (le) ${releasedWithin("0.9", THIS_JOB)}`,
    traces: TRACE_TABLES.nearMiss,
    severity: "info",
  },
  {
    alert: "PiRequestsVanished",
    expr: `${sumBy("job", recorded("unknown:count1h"))} > 0`,
    summary: "{{ $value }} of the last hour's {{ $labels.job }} requests started and reported no outcome.",
    evidence: recorded("unknown:count1h", THIS_JOB),
    traces: TRACE_TABLES.unknown,
    // It must end as soon as a sleeping laptop reports again.
    keepFiring: false,
  },
];

/** Such as " Repositories: api, web.", the worst first. Empty where attribution is off. */
function worst(title: string, label: string, evidence: string): string {
  const query = `topk(3, ${sumBy(label, evidence)} > 0 unless on (${label}) vector(0))`;
  return (
    `{{ with printf \`${query}\` $labels.job | query }} ${title}: ` +
    `{{ range $i, $each := . }}{{ if $i }}, {{ end }}{{ $each.Labels.${label} }}{{ end }}.{{ end }}`
  );
}

const panelUrl = ({ id }: { id: number }) =>
  `{{ or $externalLabels.grafana_url "http://localhost:3000" }}/d/pi-turn-budget?viewPanel=${id}`;

export const ALERTS_PREFACE = `\
These read the series in rules.yaml. An alert is about a whole service, so that trouble spread over many
short-lived hosts adds up; its summary names the worst repositories and hosts. keep_firing_for spans the
window, so that a rate which hovers at its threshold pages once.`;

export const alerts: RuleGroup[] = [
  {
    name: "pi-turn-budget-alerts",
    rules: ALERTS.map(
      ({ alert, expr, summary, evidence, traces, severity = "warning", keepFiring = true }) => {
        const entry = runbookEntry(alert);
        return {
          alert,
          expr,
          keep_firing_for: keepFiring ? "1h" : undefined,
          labels: { severity },
          annotations: {
            summary: summary + worst("Repositories", REPOSITORY, evidence) + worst("Hosts", HOST, evidence),
            description: entry.text.split("\n")[0],
            runbook_url: panelUrl(entry),
            traces_url: `${panelUrl(traces)}&from=now-6h&to=now&var-job={{ $labels.job | urlquery }}`,
          },
        };
      },
    ),
  },
];
