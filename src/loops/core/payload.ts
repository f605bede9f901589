import * as v from "valibot";
import { lazily } from "../../support/lazily.ts";

export const TRIGGER_CHANNEL = "pi-loops:trigger";

export type TriggerId = `trigger_${string}`;

/** Names a confirmed trigger, and can say nothing about the work. */
export interface TriggerPayload {
  schemaVersion: 1;
  triggerId: TriggerId;
  /** Stable and not secret, 1 to 128 characters. An ID that this process has seen is dropped. */
  eventId?: string;
}

export function isTriggerId(id: unknown): id is TriggerId {
  return typeof id === "string" && /^trigger_[0-9a-f]{8}$/.test(id);
}

export const TRIGGER_ID_FORM = "trigger_ and eight lower-case hex digits";

// No message repeats the input, which may be huge or secret.
const EVENT_ID_RULE = "eventId must be text of 1 to 128 characters";

const PayloadSchema = lazily(() =>
  v.strictObject(
    {
      schemaVersion: v.literal(1, "schemaVersion must be the number 1"),
      triggerId: v.custom<TriggerId>(isTriggerId, `triggerId must be ${TRIGGER_ID_FORM}`),
      eventId: v.optional(v.pipe(v.string(EVENT_ID_RULE), v.regex(/^.{1,128}$/su, EVENT_ID_RULE))),
    },
    "a payload must have schemaVersion, triggerId, optionally eventId, and no other field",
  ),
);

export type ParsedTrigger = { ok: true; payload: TriggerPayload } | { ok: false; error: string };

/** Gives a copy, which the sender can no longer change. */
export function parseTriggerPayload(input: unknown): ParsedTrigger {
  const parsed = v.safeParse(PayloadSchema, input, { abortEarly: true });
  return parsed.success
    ? { ok: true, payload: parsed.output }
    : { ok: false, error: parsed.issues[0].message };
}

/**
 * Asks for one run of a confirmed trigger. The bus gives no answer: the event may yet be dropped.
 * @param events Pi's `pi.events`.
 * @throws TypeError that names the field, and emits nothing, if the payload would be invalid.
 */
export function emitTrigger(
  events: { emit(channel: string, data: unknown): void },
  trigger: { triggerId: string; eventId?: string },
): void {
  const parsed = parseTriggerPayload({ schemaVersion: 1, ...trigger });
  if (!parsed.ok) throw new TypeError(parsed.error);
  events.emit(TRIGGER_CHANNEL, parsed.payload);
}

/** The `correlationId` of the request that a payload starts. */
export function correlationIdOf({ triggerId, eventId }: TriggerPayload): string {
  return eventId === undefined ? triggerId : `${triggerId}:${eventId}`;
}
