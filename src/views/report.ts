import { printable } from "../support/printable.ts";
import { formatBudget, formatCost, formatElapsed, plural, SPLIT_PARTS } from "./format.ts";
import { FEWEST_TO_SUGGEST, type Quantile, type Report, SUGGESTED_SHARE } from "./report-figures.ts";

const BAR_WIDTH = 24;

const OUTCOMES: Record<keyof Report["outcomes"], string> = {
  completed: "Completed",
  extended: "Completed once extended",
  wrappedUp: "Wrapped up",
  expired: "Expired",
  overLimit: "Stopped by a spend limit",
  cancelled: "Cancelled",
  failed: "Failed",
  unknown: "Unknown outcome",
  running: "May still be running",
};

const percent = (part: number, whole: number) => `${Math.round((100 * part) / (whole || 1))}%`;

export function describeReport(report: Report): string[] {
  const { period, historyStartsAt, requests, time } = report;
  const title = `Turn budget report for ${report.allProjects ? "all projects" : "this project"}${period ? `, last ${period}` : ""}`;
  const coverage = historyStartsAt
    ? [
        `The history covers only part of that: it starts on ${historyStartsAt.slice(0, 16).replace("T", " at ")} UTC.`,
      ]
    : [];
  if (requests === 0) return [`${title}: no requests yet.`, ...coverage];

  const quantile = ({ ms, atLeast }: Quantile) => `${atLeast ? "at least " : ""}${formatElapsed(ms)}`;
  const timed = ({ name, ms }: Report["tools"][number]) => `${name} ${formatElapsed(ms)}`;
  const list = (label: string, items: string[]) =>
    items.length > 0 ? [printable(`${label}: ${items.join(", ")}`)] : [];
  return [
    title,
    ...coverage,
    `Requests: ${requests}`,
    ...describeOutcomes(report),
    ...describeCost(report),
    ...(time
      ? [
          `Time: median ${quantile(time.median)}, 90th percentile ${quantile(time.p90)}`,
          ...histogram(report),
          describeSplit(report),
        ]
      : []),
    ...list("Tools by time", report.tools.map(timed)),
    ...list("Models by time", report.models.map(timed)),
    ...list(
      "Running at expiry",
      report.runningAtExpiry.map(({ name, count }) => `${name} (${count})`),
    ),
    ...describeSuggestion(report),
  ];
}

function describeOutcomes({ outcomes, requests }: Report): string[] {
  return Object.entries(OUTCOMES).flatMap(([outcome, label]) => {
    const count = outcomes[outcome as keyof typeof OUTCOMES];
    return count > 0 ? `  ${label}: ${count} of ${requests} (${percent(count, requests)})` : [];
  });
}

function describeCost({ cost, requests }: Report): string[] {
  if (cost.requests === 0) return [];
  const some = cost.requests < requests ? ` for the ${cost.requests} with a recorded cost` : "";
  const each = formatCost(cost.usd / cost.requests);
  return [`Cost: ${cost.incomplete ? "at least " : ""}${formatCost(cost.usd)}${some}, ${each} a request`];
}

function histogram({ histogram: rows }: Report): string[] {
  const most = Math.max(...rows.map(({ count }) => count));
  const used = ({ count }: { count: number }) => count > 0;
  return rows.slice(rows.findIndex(used), rows.findLastIndex(used) + 1).map(({ fromMs, belowMs, count }) => {
    const label = belowMs ? `< ${formatBudget(belowMs)}` : `≥ ${formatBudget(fromMs)}`;
    const bar = "█".repeat(Math.ceil((BAR_WIDTH * count) / most));
    return `  ${label.padEnd(5)} ${bar.padEnd(BAR_WIDTH)} ${count}`;
  });
}

function describeSplit({ split }: Report): string {
  const total = SPLIT_PARTS.reduce((total, { part }) => total + split[part], 0);
  const shares = SPLIT_PARTS.map(({ label, part }) => `${label} ${percent(split[part], total)}`);
  return `Time split: ${shares.join(", ")}`;
}

function describeSuggestion({ suggestion, outcomes }: Report): string[] {
  if (suggestion) {
    const { budgetMs, enoughMs, command } = suggestion;
    const reason = `${percent(SUGGESTED_SHARE, 1)} finish within ${formatElapsed(enoughMs)}`;
    return [`Suggested budget: ${formatBudget(budgetMs)} (${reason})`, `To save it, type: ${command}`];
  }
  const finished = outcomes.completed + outcomes.extended;
  return [
    finished < FEWEST_TO_SUGGEST
      ? `Suggested budget: none yet. ${plural(finished, "request")} completed, and it takes ${FEWEST_TO_SUGGEST}.`
      : "Suggested budget: none. Too many requests were cut short to tell how long they need: try some with a longer budget.",
  ];
}
