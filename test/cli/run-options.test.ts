import fc from "fast-check";
import { expect, test } from "vitest";
import { readRunOptions } from "../../src/cli/run-options.ts";

const read = (line) => readRunOptions(line.split(" "));

test("takes the limits as /budget does", () => {
  const line = "--budget=1m30s --usd $5 --tokens 200k --tool-calls 0 --model-calls 1,000 --wrap-up 80% -- x";
  expect(read(line)).toEqual({
    command: ["x"],
    budgetMs: 90_000,
    limits: { usd: 5, tokens: 200_000, toolCalls: 0, modelCalls: 1000 },
    wrapUpPercent: 80,
    graceMs: 3000,
  });
});

test("takes a grace of 0", () => {
  expect(read("--grace 0 x").graceMs).toBe(0);
});

test.for([
  ["--budget 20 -- x", "--budget must be a number above 0 with a unit"],
  ["--usd= -- x", "--usd must be an amount"],
  ["--usd -1 -- x", "--usd must be an amount"],
  ["--usd", "--usd needs a value"],
  ["--result -- x", "--result needs a value"],
  ["--result --usd 5 -- x", "--result needs a value"],
  ["--usd 1 --usd 2 x", "--usd is given twice"],
  ["--dollars 5 x", "--dollars is not one of --budget, --usd"],
  ["--result - x", "Give a file"],
  ["--usd 5 --", "Give the command"],
  ["20m -- x", "Give the time as --budget 20m"],
])("refuses %s", ([line, message]) => {
  expect(() => read(line)).toThrow(message);
});

test("leaves the command's own arguments alone, with or without --", () => {
  const word = fc.oneof(fc.string(), fc.constantFrom("--", "--usd", "--help", "-h", "-abc", "--budget=1s"));
  fc.assert(
    fc.property(fc.array(word), fc.constantFrom([], ["--"]), (args, separator) => {
      const options = readRunOptions(["--usd", "1", ...separator, "x", ...args]);
      expect(options).toMatchObject({ command: ["x", ...args], budgetMs: undefined, limits: { usd: 1 } });
    }),
  );
});
