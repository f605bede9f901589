// The PromQL that the rules, the alerts and the dashboard share.

export const REPOSITORY = "vcs_repository_name";
export const HOST = "host_name";
/** What every recorded count can be split by. The last two exist where attribution is on. */
export const ORIGIN = `job, ${REPOSITORY}, ${HOST}`;

/** A sub-agent that expires with its parent is the same expiry. */
export const OUTERMOST = 'pi_turn_budget_nested!="true"';

/** The stop reasons of each kind of trouble. */
export const STOP_REASONS = {
  time: "time|wrap_up",
  spend_limit: "usd|tokens|tool_calls|model_calls",
  error: "error",
};

/** Prometheus's default retention, so a silent session is recognised for as long as it is stored. */
const MEMORY = "15d";

export const select = (name: string, ...matchers: string[]) =>
  matchers.length > 0 ? `${name}{${matchers.join(", ")}}` : name;

export const raw = (name: string, ...matchers: string[]) => select(`pi_turn_budget_${name}`, ...matchers);

export const recorded = (name: string, ...matchers: string[]) => `job:${raw(name, ...matchers)}`;

export const sumBy = (labels: string, expr: string) =>
  expr.includes("\n")
    ? `sum by (${labels}) (\n${expr.replace(/^/gm, "  ")}\n)`
    : `sum by (${labels}) (${expr})`;

/** What each series grew by. Unlike `increase()`, it counts a process that wrote a single sample. */
export function growth(series: string, window: string): string {
  const recent = `${series}[${window}]`;
  return `\
increase(${recent}) and resets(${recent}) > 0
or last_over_time(${recent}) - (
  last_over_time(${series}[${MEMORY}] offset ${window}) <= min_over_time(${recent})
)
or last_over_time(${recent})`;
}
