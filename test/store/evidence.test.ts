import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { keepEvidence } from "../../src/store/evidence.ts";
import { requestEvents } from "../support/events.ts";
import { scratchDir } from "../support/scratch.ts";

const TOOL = { type: "started", kind: "tool" };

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

  const [armed, released] = requestEvents(10);
  const { onEvent, onRecord } = keepEvidence(project);
  onEvent(armed);
  onRecord(TOOL);
  onEvent(released);

  expect(readdirSync(outside)).toEqual(["precious"]);
  expect(readFileSync(join(outside, "precious"), "utf8")).toBe("mine");
});

test("old evidence goes at the start, no tool meets its folders, and what else is in .pi stays", () => {
  const project = scratchDir();
  const found = () => readdirSync(project, { recursive: true }).sort();
  const [armed, released] = requestEvents(10);
  [armed, released].forEach(keepEvidence(project).onEvent);

  const second = keepEvidence(project);
  second.onEvent(armed);
  expect(found()).not.toContain(".pi/turn-budget/evidence.jsonl");
  second.onRecord(TOOL);
  expect(found()).toEqual([]);
  second.onEvent(released);

  writeFileSync(join(project, ".pi/settings.json"), "{}");
  const third = keepEvidence(project);
  third.onEvent(armed);
  third.onRecord(TOOL);
  expect(found()).toEqual([".pi", ".pi/settings.json"]);
});
