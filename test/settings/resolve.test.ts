import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { budgetFor, checkVariableNames, resolveSettings } from "../../src/settings/resolve.ts";
import { SETTINGS } from "../../src/settings/table.ts";
import { InvalidValue } from "../../src/settings/values.ts";
import { readSettingsFile } from "../../src/store/settings-files.ts";
import { inheritedEnv } from "../../src/support/env.ts";
import { scratchDir } from "../support/scratch.ts";

const resolve = ({ env = {}, flags = {}, options = {}, project, user, passedOn } = {}) =>
  resolveSettings({
    options,
    flag: (name) => flags[name],
    env: (name) => env[name.replace("PI_TURN_BUDGET_", "")],
    project: project && { path: "project.json", content: project },
    user: user && { path: "user.json", content: user },
    passedOn,
  });

test("the rank is flag, variable, project, user, and an override outranks them all", () => {
  const layers = {
    flags: { budget: "1s" },
    env: { MS: "2000" },
    project: { budget: "3s" },
    user: { budget: "4s" },
  };
  const ranked = [0, 1, 2, 3, 4].map((top) => resolve(Object.fromEntries(Object.entries(layers).slice(top))));
  expect(ranked.map(({ values, origins }) => [values.budgetMs, origins.budgetMs?.name])).toEqual([
    [1000, "--budget"],
    [2000, "PI_TURN_BUDGET_MS"],
    [3000, "project.json"],
    [4000, "user.json"],
    [undefined, undefined],
  ]);
  expect(budgetFor(ranked[0], { budgetMs: 9000, usd: 1 })).toEqual({ budgetMs: 9000, usd: 1 });
});

test("a host's option outranks its variable, and nothing lifts it", () => {
  const settings = resolve({
    options: { budgetMs: 1000, usd: 0.001 },
    env: { USD: "5" },
    flags: { budget: "1h" },
  });
  expect(budgetFor(settings)).toEqual({ budgetMs: 1000, usd: 0.001 });
  expect(budgetFor(settings, { budgetMs: 36e6, usd: 1000 })).toEqual({ budgetMs: 1000, usd: 0.001 });
  expect(budgetFor(settings, { budgetMs: 500 }).budgetMs).toBe(500);
});

test("a project can lower its user's dollar limits, and cannot raise them or direct telemetry", () => {
  const { values } = resolve({
    project: { usd: 9, dayUsd: 1, sessionUsd: 3 },
    user: { usd: 2, dayUsd: 5, export: {} },
  });
  expect(values).toEqual({ usd: 2, dayUsd: 1, sessionUsd: 3 });
  expect(() => resolve({ project: { export: {} } })).toThrow(
    '"export" in project.json is read from your own',
  );
});

test("inside a request, only what was given to this process applies, and the caps", () => {
  const passedOn = { PI_TURN_BUDGET_MS: "5000", PI_TURN_BUDGET_USD: "1" };
  const { values } = resolve({
    env: { MS: "5000", USD: "0.2", DAY_USD: "9" },
    user: { tokens: 5 },
    passedOn,
  });
  expect(values).toEqual({ usd: 0.2, dayUsd: 9 });
});

test.for([
  ...["0", "-1", "1.5", "9007199254740992", "30s", "0x10"].map((value) => ["MS", value]),
  ...["-1", "0,50", "1,000"].map((value) => ["USD", value]),
  ["TOKENS", "1.2345k"],
  ["TOOL_CALLS", "two"],
  ["MODEL_CALLS", "Infinity"],
  ...["80", "0%", "100%"].map((value) => ["WRAP_UP", value]),
])("%s=%s is refused by name and value, even if outranked", ([name, value]) => {
  expect(() => resolve({ env: { [name]: value }, flags: { budget: "1m" } })).toThrow(
    new RegExp(`^PI_TURN_BUDGET_${name} .*"${value}"`),
  );
});

test("an invalid flag, option, key or name is refused", () => {
  expect(() => resolve({ flags: { budget: "30" } })).toThrow(/^--budget /);
  expect(() => resolve({ options: { usd: Number.NaN } })).toThrow(/option usd /);
  expect(() => resolve({ user: { budget: 30 } })).toThrow(/^"budget" in user.json must be .* not "30"/);
  expect(() => resolve({ user: { dollars: 3 } })).toThrow(
    /^"dollars" in user.json is not one of budget, usd/,
  );
  expect(() => checkVariableNames(["PATH", "PI_TURN_BUDGET"], () => "30s")).toThrow(
    /^PI_TURN_BUDGET is not a setting/,
  );
});

test.for(['"$0.50"', "'0.50'\r", " 0.50\r"])("the variable %j reads as a clean one", (value) => {
  vi.stubEnv("PI_TURN_BUDGET_USD", value);
  onTestFinished(() => vi.unstubAllEnvs());
  expect(resolveSettings({ options: {}, flag() {}, env: inheritedEnv }).values).toEqual({ usd: 0.5 });
});

test("a file reads the same with a byte-order mark and CRLF, and a broken one is named but not quoted", () => {
  const path = join(scratchDir(), "settings.json");
  const read = (text) => {
    writeFileSync(path, text);
    return readSettingsFile(path).content;
  };
  expect(readSettingsFile(path)).toBeUndefined();
  expect(read('\ufeff{\r\n  "budget": "10m"\r\n}\r\n')).toEqual({ budget: "10m" });
  expect(read("\n")).toEqual({});
  expect(() => read("[]")).toThrow(`${path} must hold a JSON object.`);
  expect(() => read('{ "export": SECRET }')).toThrow(new RegExp(`^${path} is not valid JSON(?!.*SECRET)`));
  mkdirSync(`${path}.d`);
  expect(() => readSettingsFile(`${path}.d`)).toThrow("must be a file");
});

test("any file gives usable values or a refusal", () => {
  const key = fc.constantFrom(...Object.values(SETTINGS).map(({ key }) => key));
  const value = fc.oneof(fc.jsonValue(), fc.stringMatching(/^[$]?[0-9.,]{1,5} ?[smhk%]?$/));
  fc.assert(
    fc.property(fc.dictionary(key, value, { maxKeys: 2 }), (user) => {
      try {
        const { evidence: _, ...amounts } = resolve({ user }).values;
        return Object.values(amounts).every((amount) => Number.isFinite(amount) && amount >= 0);
      } catch (error) {
        return error instanceof InvalidValue;
      }
    }),
    { numRuns: 2000 },
  );
});
