import { lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Ajv from "ajv";
import { expect, test } from "vitest";
import { saveDefaults } from "../../src/pi/defaults.ts";
import projectSchema from "../../src/settings/project-settings.schema.json";
import { resolveSettings } from "../../src/settings/resolve.ts";
import userSchema from "../../src/settings/settings.schema.json";
import { EXPORT_KEYS, SETTINGS } from "../../src/settings/table.ts";
import { readSettingsFile } from "../../src/store/settings-files.ts";
import { scratchDir } from "../support/scratch.ts";

const valuesIn = (user) =>
  resolveSettings({ flag: () => undefined, env: () => undefined, options: {}, user }).values;
const EXPORT = {
  endpoint: "http://127.0.0.1:4318",
  headers: { authorization: "secret" },
  propagateToModel: true,
};
const ajv = new Ajv({ allowUnionTypes: true });

test("what is saved reads back, and a new file of the user's is private", () => {
  const path = join(scratchDir(), "new/settings.json");
  const budget = { budgetMs: 1500, usd: 0.5, tokens: 200_000, toolCalls: 0, modelCalls: 3 };
  saveDefaults(budget, "user", path);
  expect(valuesIn(readSettingsFile(path))).toEqual(budget);
  expect(ajv.validate(userSchema, readSettingsFile(path).content)).toBe(true);
  expect([path, join(path, "..")].map((made) => statSync(made).mode & 0o777)).toEqual([0o600, 0o700]);
});

test("saving keeps the other keys, the mode and a link, and can mend the value that it replaces", () => {
  const dir = scratchDir();
  const [path, target] = [join(dir, "settings.json"), join(dir, "dotfile.json")];
  const before = { budget: "soon", dayUsd: "$5", attribution: ["repo"], export: EXPORT };
  writeFileSync(target, `\ufeff${JSON.stringify(before)}\r\n`, { mode: 0o600 });
  symlinkSync(target, path);
  saveDefaults({ budgetMs: 600_000 }, "user", path);
  expect(JSON.parse(readFileSync(target, "utf8"))).toEqual({ ...before, budget: "10m" });
  expect([lstatSync(path).isSymbolicLink(), statSync(target).mode & 0o777]).toEqual([true, 0o600]);
  expect(readdirSync(dir)).toHaveLength(2);
});

test.for([
  ['{"usd": 1,}', /is not valid JSON/],
  ["// ours\n{}", /is not valid JSON at '\/'/],
  ['{"usd": "lots"}', /"usd" in .* must be an amount/],
  ['{"export": {}}', /"export" in .* your own settings file alone/],
])("a project's file %s is left as it is", ([text, message]) => {
  const path = join(scratchDir(), "turn-budget.json");
  writeFileSync(path, text);
  expect(() => saveDefaults({ budgetMs: 1000 }, "project", path)).toThrow(message);
  expect(readFileSync(path, "utf8")).toBe(text);
});

test("the schemas have every key, and differ only in the exporter's", () => {
  const keys = ["$schema", ...Object.values(SETTINGS).map(({ key }) => key)];
  expect(Object.keys(projectSchema.properties)).toEqual(keys);
  expect(Object.keys(userSchema.properties)).toEqual([...keys, ...EXPORT_KEYS]);
  const { properties, definitions } = projectSchema;
  expect(userSchema).toMatchObject({ properties, definitions });
  const exporting = { attribution: ["repo", "ci"], export: EXPORT };
  expect([userSchema, projectSchema].map((schema) => ajv.validate(schema, exporting))).toEqual([true, false]);
});

test.for([
  ["budget", ["10m", "1h 30m", "1.5 minutes"], [600, "0s", "", "soon"]],
  ["usd", [0, 0.5, "$0.50"], [-1, "1,5", null]],
  ["tokens", [20, "200k", "200,000"], [1.5, "many"]],
  ["wrapUp", ["80%"], [80, "0%", "100%"]],
  ["evidence", [false], ["maybe"]],
  ["budgt", [], ["10m"]],
])("the schema and the reader agree on %s", ([key, valid, invalid]) => {
  for (const value of [...valid, ...invalid]) {
    const content = { [key]: value };
    const read = expect(() => valuesIn({ path: "settings.json", content }));
    expect(ajv.validate(userSchema, content), String(value)).toBe(valid.includes(value));
    (valid.includes(value) ? read.not : read).toThrow(key);
  }
});
