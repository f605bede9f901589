import Ajv from "ajv";
import fc from "fast-check";
import { expect, test } from "vitest";
import schema from "../../src/contract/events-v1.schema.json";
import { parseActivityRecord, parseBudgetEvent, RECEIPT_TYPE } from "../../src/index.ts";
import receipts from "../fixtures/receipts-v1.json";
import { requestEvents } from "../support/events.ts";

const matchesSchema = new Ajv().compile(schema);
const [armed, released] = requestEvents(10, "build-42");
const [, expired] = requestEvents(1000);
const samples = [armed, released, expired];

test("the parser and the schema accept what the guard emits", () => {
  for (const event of samples) {
    expect(parseBudgetEvent(event)).toEqual({ ok: true, event });
    expect(matchesSchema(event)).toBe(true);
  }
});

test("the parser and the schema agree on damaged events", () => {
  const key = fc.constantFrom(...Object.keys(schema.properties), "nextBudgetMs", "constructor", "toString");
  const nearTimestamp = fc.stringMatching(
    /^20\d\d-[01]\d-[0-3]\dT[0-2]\d:[0-6]\d:[0-6]\d(\.\d{0,4})?(Z|[+-][0-2]\d:?00)?$/,
  );
  const value = fc.oneof(
    fc.jsonValue(),
    nearTimestamp,
    fc.constantFrom(undefined, "", 0, -1, 1.5, 2 ** 53, ...samples.flatMap(Object.values)),
  );
  const verdicts = new Set();
  fc.assert(
    fc.property(
      fc.constantFrom(...samples),
      fc.array(fc.tuple(key, value), { maxLength: 2 }),
      (sample, edits) => {
        const event = JSON.parse(JSON.stringify({ ...sample, ...Object.fromEntries(edits) }));
        expect(parseBudgetEvent(event).ok).toBe(matchesSchema(event));
        verdicts.add(matchesSchema(event));
      },
    ),
    { numRuns: 5000 },
  );
  expect(verdicts.size).toBe(2);
});

test("the parsers refuse anything else without throwing", () => {
  fc.assert(
    fc.property(fc.anything({ withBigInt: true, withNullPrototype: true }), (input) => {
      expect(parseBudgetEvent(input).ok).toBe(false);
      expect(parseActivityRecord(input)).toBeUndefined();
    }),
  );
});

test("a timestamp may have an offset, and an error names its field", () => {
  expect(parseBudgetEvent({ ...armed, startedAt: "2030-01-01T02:00:00+02:00" }).ok).toBe(true);
  expect(parseBudgetEvent({ ...armed, startedAt: "yesterday" }).error).toMatch(/^startedAt: /);
  expect(parseBudgetEvent({ ...released, externalState: "unknown" }).error).toMatch(/^externalState: /);
});

test("an activity record loses any field that is not in the contract", () => {
  const record = {
    type: "activity",
    requestId: "r",
    stepId: 1,
    kind: "tool",
    name: "bash",
    startMs: 0,
    endMs: 1,
  };
  expect(parseActivityRecord({ ...record, command: "secret" })).toEqual(record);
});

test("receipts of version 1 open", () => {
  expect(receipts.map(({ data }) => parseBudgetEvent(data).event)).toEqual(receipts.map(({ data }) => data));
  expect(receipts.map(({ customType }) => customType)).toEqual([RECEIPT_TYPE, RECEIPT_TYPE]);
});
