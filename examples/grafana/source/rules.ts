import { growth, ORIGIN, OUTERMOST, raw, recorded, STOP_REASONS, sumBy } from "./promql.ts";

export interface RuleGroup {
  name: string;
  interval?: string;
  /** `comment` is written above its rule. */
  rules: { comment?: string; expr: string; [field: string]: unknown }[];
}

const OUTCOME = "pi_turn_budget_outcome";
const PROCESS = `${ORIGIN}, instance, pi_turn_budget_process`;

const increase = (name: string, series: string, window: string, ...labels: string[]) => ({
  record: recorded(`${name}:increase${window}`),
  expr: sumBy([ORIGIN, ...labels].join(", "), growth(series, window)),
});

function counts(window: string) {
  const trouble = (cause: string, series: string) => ({
    record: recorded(`trouble:increase${window}`),
    labels: { cause },
    expr: sumBy(ORIGIN, series),
  });
  return [
    increase("requests", raw("requests_total", OUTERMOST), window, OUTCOME, "pi_turn_budget_stop_reason"),
    increase("refused", raw("refused_total", OUTERMOST), window),
    ...Object.entries(STOP_REASONS).map(([cause, reasons]) =>
      trouble(cause, recorded(`requests:increase${window}`, `pi_turn_budget_stop_reason=~"${reasons}"`)),
    ),
    trouble("refused", recorded(`refused:increase${window}`)),
  ];
}

const asked = (window: string) =>
  sumBy("job", `${recorded(`requests:increase${window}`)} or ${recorded(`refused:increase${window}`)}`);
const troubled = (window: string) => sumBy("job, cause", recorded(`trouble:increase${window}`));
const latest = (name: string) => sumBy(PROCESS, `last_over_time(${raw(name, OUTERMOST)}[1h])`);
const ended = sumBy("job", recorded("requests:increase1h"));

const histogram = (name: string) => [
  increase(`${name}_bucket`, raw(`${name}_bucket`, OUTERMOST), "1h", OUTCOME, "le"),
  increase(`${name}_sum`, raw(`${name}_sum`, OUTERMOST), "1h", OUTCOME),
];

export const RULES_PREFACE = `\
The series to build on. All have the label job, and all but the ratios have vcs_repository_name and
host_name if attribution is on. The first three exist for six hours too, ending in increase6h.

job:pi_turn_budget_requests:increase1h                 Requests that ended, by pi_turn_budget_outcome
                                                       and pi_turn_budget_stop_reason
job:pi_turn_budget_refused:increase1h                  Requests that never ran
job:pi_turn_budget_trouble:increase1h                  By cause: time, error, spend_limit or refused
job:pi_turn_budget_trouble:ratio                       By cause, the share that the alerts compare
job:pi_turn_budget_expired:ratio1h                     The share of ended requests that expired
job:pi_turn_budget_cost:increase1h                     Dollars, by gen_ai_request_model
job:pi_turn_budget_unknown:count1h                     Requests left open by a process that fell silent
job:pi_turn_budget_duration_seconds_bucket:increase1h  Histograms, by pi_turn_budget_outcome, of the
job:pi_turn_budget_duration_seconds_sum:increase1h     seconds that requests took
job:pi_turn_budget_utilization_bucket:increase1h       and of the share of their time budget
job:pi_turn_budget_utilization_sum:increase1h          that they used

A \`pi -p\` process may write a single sample, in which increase() sees no growth. So a series counts as:
  1. what increase() says, if its counter restarted within the window; or else
  2. its last value less its last value before the window, unless it restarted in between; or else
  3. its last value, since it is new.`;

export const rules: RuleGroup[] = [
  {
    name: "pi-turn-budget-rules",
    rules: [
      ...counts("1h"),
      ...counts("6h"),
      {
        comment: "A sub-agent's cost is included: each dollar is reported by the process that spent it.",
        ...increase("cost", raw("cost_total"), "1h", "gen_ai_request_model"),
      },
      {
        comment: "Absent for an hour with no requests.",
        record: recorded("expired:ratio1h"),
        expr: `\
(
  ${sumBy("job", recorded("requests:increase1h", `${OUTCOME}="expired"`))}
  or 0 * ${ended}
)
/ (${ended} > 0)`,
      },
      {
        comment:
          "Each cause's share of the last hour's requests. An hour with fewer than ten says too little,\n" +
          "so it is then the share of six hours, if the cause struck three times in those and once in this one.",
        record: recorded("trouble:ratio"),
        expr: `\
${troubled("1h")}
  / on (job) group_left () (${asked("1h")} >= 10)
or (${troubled("6h")} >= 3)
  / on (job) group_left () ${asked("6h")}
  and ${troubled("1h")} > 0`,
      },
      {
        comment:
          "Requests armed and never ended, in processes that have been silent for five minutes.\n" +
          "A live process reports every minute, so a request that is still running is not among them.",
        record: recorded("unknown:count1h"),
        expr: `${sumBy(
          ORIGIN,
          `\
(
  ${latest("armed_total")}
  - ${latest("requests_total")}
  or ${latest("armed_total")}
) > 0
unless on (${PROCESS}) present_over_time(${raw("armed_total")}[5m])`,
        )}
or 0 * ${sumBy(ORIGIN, `present_over_time(${raw("armed_total")}[1h])`)}`,
      },
    ],
  },
  {
    // These read most of the series, and nothing urgent depends on them.
    name: "pi-turn-budget-histograms",
    interval: "2m",
    rules: [...histogram("duration_seconds"), ...histogram("utilization")],
  },
];
