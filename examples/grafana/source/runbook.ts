import { readFileSync } from "node:fs";

const text = readFileSync(new URL("../runbook.md", import.meta.url), "utf8");

/** One entry for each alert. The dashboard shows them, so that an alert has an address to link to. */
export const RUNBOOK = text
  .split(/^## /m)
  .slice(1)
  .map((section, index) => {
    const [alert = "", ...lines] = section.split("\n");
    return { id: 201 + index, alert, text: lines.join("\n").trim() };
  });

export function runbookEntry(name: string) {
  const entry = RUNBOOK.find(({ alert }) => alert === name);
  if (!entry) throw new Error(`runbook.md has no entry for ${name}.`);
  return entry;
}
