// Carries stopped work over to the next prompt. The note is a session entry, so it outlasts the process.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as v from "valibot";
import { isBudgetStop } from "../contract/activity.ts";
import { amount } from "../contract/activity-parser.ts";
import type { Stop } from "../core/scope.ts";
import { BUDGET_NAMES, type Budget } from "../settings/table.ts";
import { InvalidValue } from "../settings/values.ts";
import { lazily } from "../support/lazily.ts";
import { describeRunning, describeStop } from "../views/notice.ts";
import { CONTINUE, NOTICE_TYPE, youWereStopped } from "../views/to-model.ts";
import { textOf, walkBack } from "./messages.ts";
import type { Session } from "./session.ts";

const STOP_TYPE = "pi-turn-budget-stop";

/** `override` is the stopped request's, whose limits hold for its continuation too. */
const NoteSchema = lazily(() =>
  v.object({
    v: v.literal(1),
    text: v.string(),
    override: v.optional(v.record(v.picklist(BUDGET_NAMES), amount)),
  }),
);

type Note = v.InferOutput<typeof NoteSchema>;

/** The note on a stop since which the model has done no work, and whether it has been sent. */
function findNote(ctx: ExtensionContext): (Note & { sent: boolean }) | undefined {
  const sent: unknown[] = [];
  for (const entry of walkBack(ctx)) {
    if (entry.type === "custom_message") sent.push(entry.content);
    if (entry.type === "custom" && entry.customType === STOP_TYPE) {
      const note = v.safeParse(NoteSchema, entry.data);
      return note.success ? { ...note.output, sent: sent.includes(note.output.text) } : undefined;
    }
    const answer = entry.type === "message" && entry.message.role === "assistant" && entry.message;
    if (answer && answer.stopReason !== "aborted" && answer.stopReason !== "error") return undefined;
  }
  return undefined;
}

export function keepStoppedWork(pi: ExtensionAPI, session: Session): void {
  session.follow(({ request, steps, override }) => ({
    onRecord(record) {
      if (record.type !== "summary" || !isBudgetStop(record.stopReason)) return;
      const during =
        record.running.length > 0 ? `It was cut off in ${describeRunning(record.running)}.` : undefined;
      // Pi leaves an aborted reply out of the conversation.
      const streamed = steps.isAskingModel ? textOf(steps.answer) : "";
      const text = youWereStopped(describeStop(request, request.outcome as Stop), during, streamed);
      pi.appendEntry(STOP_TYPE, { v: 1, text, override });
    },
  }));

  pi.on("before_agent_start", (_event, ctx) => {
    const note = session.isShut() ? undefined : findNote(ctx);
    return note && !note.sent
      ? { message: { customType: NOTICE_TYPE, content: note.text, display: false } }
      : undefined;
  });
}

/** `/budget continue`. @throws InvalidValue */
export async function resumeStoppedWork(
  session: Session,
  override: Budget | undefined,
  ctx: ExtensionContext,
): Promise<undefined> {
  if (session.request)
    throw new InvalidValue("A request is still under way, so there is nothing to continue yet.");
  const note = findNote(ctx);
  if (!note)
    throw new InvalidValue(
      "No budget has stopped this session's last request, so there is nothing to continue.",
    );
  session.override = { ...note.override, ...session.override, ...override };
  await session.prompt([CONTINUE, ...session.withheld].join("\n\n"), ctx);
}
