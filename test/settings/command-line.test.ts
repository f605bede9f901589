import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { completeWords } from "../../src/pi/completions.ts";
import { nextWords, parseBudgetCommand } from "../../src/settings/command-line.ts";
import { InvalidValue, parseDuration } from "../../src/settings/values.ts";
import { formatBudget, spellBudget } from "../../src/views/format.ts";

describe("durations", () => {
  test.for([
    ["30s", 30_000],
    ["30S", 30_000],
    [" 2 m ", 120_000],
    ["2\u00a0min", 120_000],
    ["1 hour", 3_600_000],
    ["1m 30s", 90_000],
    ["1.5m", 90_000],
    ["90 sec", 90_000],
    [".5h", 1_800_000],
  ])("%j is %d ms", ([text, ms]) => expect(parseDuration(text)).toBe(ms));

  test.for(["", "30", "1,5m", "0s", "-5s", "500ms", "1e3s", "3 0s", "99999999999999999h"])(
    "%j is none",
    (text) => expect(parseDuration(text)).toBeUndefined(),
  );

  test("what is shown can be typed back", () => {
    fc.assert(
      fc.property(fc.integer({ min: 1, max: 1e7 }), (seconds) => {
        for (const format of [formatBudget, spellBudget])
          expect(parseDuration(format(seconds * 1000))).toBe(seconds * 1000);
      }),
    );
  });
});

describe("/budget arguments", () => {
  test.for([
    ["2 M", { budgetMs: 120_000 }],
    ["2m --usd 0.50 --tool-calls 20", { budgetMs: 120_000, usd: 0.5, toolCalls: 20 }],
    ["--USD=$.5 1h", { budgetMs: 3_600_000, usd: 0.5 }],
    ["--tokens 200k --tool-calls 1,000", { tokens: 200_000, toolCalls: 1000 }],
    ["--tokens 1.1M", { tokens: 1_100_000 }],
    ["--tokens 1000 --model-calls=0", { tokens: 1000, modelCalls: 0 }],
  ])("%j", ([text, override]) =>
    expect(parseBudgetCommand(text)).toStrictEqual({ action: "override", override }),
  );

  test.for([
    ["30s Fix the  failing\ntest", { override: { budgetMs: 30_000 }, prompt: "Fix the  failing\ntest" }],
    ["1 min 30 sec --usd 1 make it so", { override: { budgetMs: 90_000, usd: 1 }, prompt: "make it so" }],
    ["--usd 1 explain the --tokens flag", { override: { usd: 1 }, prompt: "explain the --tokens flag" }],
    ["5m tokens expire too early", { prompt: "tokens expire too early" }],
    ["5m fix issue 12", { prompt: "fix issue 12" }],
    ["5m ./run.sh fails", { prompt: "./run.sh fails" }],
    ["30s -- 3 tests fail", { prompt: "3 tests fail" }],
    ["+2m", { action: "extend", ms: 120_000 }],
    ["+ 90 Sec", { action: "extend", ms: 90_000 }],
    [
      "Default --PROJECT 10m --usd 2",
      { action: "default", budget: { budgetMs: 600_000, usd: 2 }, project: true },
    ],
    ["default 10m", { action: "default", project: false }],
    ["continue 5m", { action: "continue", override: { budgetMs: 300_000 } }],
    ["report 2W", { action: "report", period: { ms: 14 * 864e5 } }],
    ["--help", { action: "help" }],
    [" LAST ", { action: "last" }],
  ])("%j", ([text, command]) => expect(parseBudgetCommand(text)).toMatchObject(command));

  test.for([
    "30 fix it",
    "30x fix it",
    "30 secnds",
    "3Os fix it",
    "1m 30 fix it",
    "1m 30 secnds",
    "2m and 30s",
    "2m 0.50",
    "2m .5 fix it",
    "2m $0.50 fix it",
    "2m €1 fix it",
    "2m +1m",
    "2m usd 0.50 fix it",
    "2m usd=1",
    "2m usdd 1",
    "2m tool-calls 5 fix it",
    "2m tool calls 5",
    "2m -usd 1 fix it",
    "2m —usd 1 fix it",
    "2m --usdd 1 fix it",
    "2m --usd fix it",
    "2m fix it --usd 1",
    "2m fix it --tokens=200k",
    "--tokens 200 k",
    "--tokens 200 k fix it",
    "--usd 5 dollars",
    "--usd 1 5 fix it",
    "30s --usd 50 cents fix it",
    "30s --tokens 5 million",
    "--tokens 100 thousand fix it",
    "1 hour and 30 minutes",
    "1 hour and a half",
    "30s max 5 dollars",
    "30s fix it --usd=1 please",
    "10m default",
    "10m --project",
    "fix it",
    "reprot",
    "+2m fix it",
    "default 10m fix it",
    "continue 5m fix it",
  ])("%j sends no prompt", (text) => expect(() => parseBudgetCommand(text)).toThrow(InvalidValue));

  test.for([
    ["30", /such as 30s, 2m or 1h, not "30"/],
    ["-5s", /not "-5s"/],
    ["--", /not "--"/],
    ["2m --usd", /--usd must be an amount in dollars/],
    ["--usd 1,5", /--usd must .* not "1,5"/],
    ["--tool-calls 1.5", /--tool-calls must be a whole number/],
    ["--tokens 1 --tokens 2", /--tokens is given twice/],
    ["--dollars 1", /--dollars is not one of --usd/],
    ["report soon", /such as 7d/],
  ])("%j is refused", ([text, message]) => expect(() => parseBudgetCommand(text)).toThrow(message));

  test("any text gives a usable command or a refusal", () => {
    const unit = fc.constantFrom(
      "1",
      "0",
      "9",
      ".",
      "-",
      "=",
      " ",
      "s",
      "m",
      "d",
      "--usd",
      "--tokens",
      "report",
      "é",
      "\n",
    );
    fc.assert(
      fc.property(fc.string({ unit }), (text) => {
        let command;
        try {
          command = parseBudgetCommand(text);
        } catch (error) {
          return error instanceof InvalidValue;
        }
        const amounts = Object.values(command.override ?? { none: 0 });
        return amounts.length > 0 && amounts.every((amount) => Number.isFinite(amount) && amount >= 0);
      }),
      { numRuns: 3000 },
    );
  });

  test.for([
    ["45", ["45s", "45m", "45h"]],
    ["r", ["report"]],
    ["report 7", ["report 7d"]],
    ["2m --usd 1 --to", ["2m --usd 1 --tokens", "2m --usd 1 --tool-calls"]],
    ["2m --usd ", []],
    ["30s", []],
    ["+2", ["+2s", "+2m", "+2h"]],
    ["default 10m --p", ["default 10m --project"]],
    ["30s fix the ", []],
  ])("%j completes", ([typed, completions]) =>
    expect(completeWords(nextWords)(typed).map(({ value }) => value)).toEqual(completions),
  );
});
