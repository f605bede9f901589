import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { createEvidenceWriter } from "../../src/store/evidence.ts";
import { requestEvents } from "../support/events.ts";
import { scratchDir } from "../support/scratch.ts";

test.for([
  [".pi", "."],
  [".pi/turn-budget", "."],
  [".pi/turn-budget/evidence.jsonl", "precious"],
  [".pi/turn-budget/evidence.jsonl", "missing"],
  [".pi/turn-budget/.gitignore", "precious"],
  [".pi/turn-budget/.gitignore", "missing"],
])("a link at %s to %s is not written through", ([link, target]) => {
  const [project, outside] = [scratchDir(), scratchDir()];
  writeFileSync(join(outside, "precious"), "mine");
  mkdirSync(dirname(join(project, link)), { recursive: true });
  symlinkSync(join(outside, target), join(project, link));

  requestEvents(10).forEach(createEvidenceWriter(project));

  expect(readdirSync(outside)).toEqual(["precious"]);
  expect(readFileSync(join(outside, "precious"), "utf8")).toBe("mine");
});

test("no evidence is there while a request runs, and what else is in .pi stays", () => {
  const project = scratchDir();
  const found = () => readdirSync(project, { recursive: true }).sort();
  const [armed, released] = requestEvents(10);
  const write = createEvidenceWriter(project);
  for (const event of [armed, released, armed]) write(event);
  expect(found()).toEqual([]);

  write(released);
  writeFileSync(join(project, ".pi/settings.json"), "{}");
  write(armed);
  expect(found()).toEqual([".pi", ".pi/settings.json"]);
});
