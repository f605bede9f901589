// The TraceQL behind the dashboard's figures, and the tables that the alerts link to.
import { STOP_REASONS } from "./promql.ts";

const attribute = (name: string) => `span.pi.turn_budget.${name}`;

/** "All" must also match a span that lacks the attribute, as it does in PromQL. */
const picked = (name: string, picker: string) =>
  `(resource.${name} =~ "\${${picker}:pipe}" || "\${${picker}:pipe}" = ".*")`;

const PICKED = [
  `resource.service.name =~ "\${service:pipe}"`,
  picked("vcs.repository.name", "repository"),
  picked("host.name", "host"),
];

export const spans = (...conditions: string[]) => `{ ${[...PICKED, ...conditions].join(" && ")} }`;

const IS_REQUEST = `${attribute("outcome")} != nil`;

export const requests = (...conditions: string[]) =>
  spans(IS_REQUEST, `${attribute("nested")} = false`, ...conditions);

export const stoppedBy = (reasons: string) => requests(`${attribute("stop_reason")} =~ "${reasons}"`);

const showing = (query: string, ...names: string[]) =>
  `${query} | select(${[...names, "correlation_id"].map(attribute).join(", ")})`;

/** Alerts link to these by `id`. */
export const TRACE_TABLES = {
  time: {
    id: 101,
    title: "Expired or wrapped up",
    query: showing(stoppedBy(STOP_REASONS.time), "stop_reason", "running_at_expiry"),
  },
  nearMiss: {
    id: 102,
    title: "Released after 90% of the budget",
    query: showing(
      requests(
        `${attribute("outcome")} = "released"`,
        `${attribute("elapsed_ms")} > 0.9 * ${attribute("budget_ms")}`,
      ),
      "model_ms",
      "tool_ms",
    ),
  },
  spendLimit: {
    id: 103,
    title: "Stopped by a spend limit",
    query: showing(stoppedBy(STOP_REASONS.spend_limit), "stop_reason", "total_cost_usd"),
  },
  error: { id: 104, title: "Failed", query: showing(stoppedBy(STOP_REASONS.error), "model_calls") },
  cost: {
    id: 105,
    title: "Requests and their cost",
    query: showing(requests(`${attribute("total_cost_usd")} > 0`), "total_cost_usd"),
  },
  unknown: {
    id: 106,
    title: "Steps of requests that have not ended",
    query: showing(
      `{ ${IS_REQUEST} } !>> ${spans(`${attribute("request_id")} != nil`, 'name !~ "invoke_agent.*"')}`,
      "request_id",
    ),
  },
};
