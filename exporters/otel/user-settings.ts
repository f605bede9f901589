// The keys `export` and `attribution` of the user's settings file, in the form that variables have.
import * as v from "valibot";
import type { Setting } from "./variables.ts";

/** As the file has them, unchecked. */
export interface UserSettings {
  export?: unknown;
  attribution?: unknown;
}

export interface FileSettings {
  /** Whether `export` is there, and cannot be read. */
  unreadable?: boolean;
  endpoint?: Setting;
  protocol?: Setting;
  headers?: Setting;
  propagateToModel?: boolean;
  attribution?: Setting;
}

const escapeSeparators = (text: string) =>
  text.replace(/[%,=:"']/g, (sign) => `%${sign.charCodeAt(0).toString(16)}`);

/** Built at first use, as most starts of Pi have nothing to check. */
function schemas() {
  const text = v.pipe(v.string(), v.trim());
  const headerObject = v.pipe(
    v.unknown(),
    v.check((input) => !Array.isArray(input)),
    v.record(v.string(), v.union([v.string(), v.number()])),
    v.transform((headers) =>
      Object.entries(headers)
        .map((pair) => pair.map(String).map(escapeSeparators).join("="))
        .join(),
    ),
  );
  const target = v.strictObject({
    endpoint: v.nullish(text),
    protocol: v.nullish(text),
    headers: v.nullish(v.union([text, headerObject])),
    propagateToModel: v.nullish(v.boolean()),
  });
  return { ExportSchema: v.nullish(target), AttributionSchema: v.nullish(v.union([text, v.array(text)])) };
}

const named = (key: string, value: string | null | undefined) =>
  value ? { name: `${key} in settings.json`, value } : undefined;

export function readUserSettings(settings: UserSettings, complain: (problem: string) => void): FileSettings {
  if (settings.export === undefined && settings.attribution === undefined) return {};
  const { ExportSchema, AttributionSchema } = schemas();
  const parsed = v.safeParse(ExportSchema, settings.export);
  // None of it is used then: an endpoint without its headers may be another account.
  const target = parsed.success ? parsed.output : undefined;
  if (!parsed.success) {
    const key = ["export", ...(parsed.issues[0].path?.slice(0, 1).map(({ key }) => key) ?? [])].join(".");
    complain(
      `${key} in settings.json cannot be read, so "export" is not used. Its form is {"endpoint": "URL", "protocol": "http/protobuf", "headers": {"name": "value"}}.`,
    );
  }
  const attribution = v.safeParse(AttributionSchema, settings.attribution);
  if (!attribution.success) complain('attribution in settings.json must be a list such as ["repo", "user"].');
  return {
    unreadable: !parsed.success,
    endpoint: named("export.endpoint", target?.endpoint),
    protocol: named("export.protocol", target?.protocol),
    headers: named("export.headers", target?.headers),
    propagateToModel: target?.propagateToModel === true,
    attribution: attribution.success ? named("attribution", attribution.output?.toString()) : undefined,
  };
}
