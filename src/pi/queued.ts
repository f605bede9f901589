import { setImmediate as nextTurn } from "node:timers/promises";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isBudgetStop } from "../contract/activity.ts";
import { WITHHELD } from "../views/to-model.ts";
import { isTui, returnToEditor } from "./cli.ts";
import { type Message, textOf } from "./messages.ts";
import type { Session } from "./session.ts";

type Input = Extract<Message, { role: "user" | "custom" }>;

const emptied = (message: Input): Input => ({ ...message, content: [{ type: "text", text: WITHHELD }] });

/**
 * What was queued for a request that a budget stopped. Pi delivers it as that one ends, or during the next.
 * No extension can empty Pi's queue, so such a message is emptied as it is delivered.
 */
export class StaleQueue {
  readonly #session: Session;
  /** What is older than this is still in Pi's queue from before a stop. */
  #stoppedAt = 0;
  /** Of the open request: the times of the messages that were emptied. */
  #emptiedAt: number[] = [];
  #hasPrompt = false;
  #needsNoAnswer = false;

  constructor(session: Session) {
    this.#session = session;
    session.follow(({ request, ctx }) => {
      this.#emptiedAt = [];
      this.#needsNoAnswer = this.#hasPrompt = false;
      if (session.isContinuing) this.#stoppedAt = 0;
      session.withheld = [];
      return {
        onRecord: ({ type }) => {
          if (type !== "settled") return;
          if (!ctx.hasPendingMessages()) this.#stoppedAt = 0;
          else if (isBudgetStop(request.outcome?.reason)) this.#stoppedAt = Date.now();
        },
      };
    });
  }

  get hasStale(): boolean {
    return this.#stoppedAt > 0;
  }

  /** Gives what is to take the place of a message that must not run. */
  deliver(message: Input, ctx: ExtensionContext): { message: Input } | undefined {
    const { steps } = this.#session;
    const wasQueued = this.#hasPrompt && message.role === "user";
    this.#hasPrompt = true;
    this.#needsNoAnswer = false;
    if (!steps || !wasQueued) return undefined;
    const isOld = message.timestamp < this.#stoppedAt;
    if (!isOld && steps.canAskModel()) return undefined;

    const text = textOf(message);
    this.#needsNoAnswer = isOld && steps.hasAnswered && !ctx.hasPendingMessages();
    this.#emptiedAt.push(message.timestamp);
    if (isTui(ctx)) returnToEditor(ctx, text);
    else if (!isOld) this.#session.withheld.push(text);
    this.#session.tell(
      ctx,
      `Turn budget: this was queued for the stopped request, and was not run: ${text}`,
      "warning",
    );
    return { message: emptied(message) };
  }

  /** Comes before a model call, and ends the request if only an emptied follow-up asks for that call. */
  async withoutStale(messages: Message[]): Promise<Message[]> {
    // 0.73.1 has copied the messages before it tells of the newest.
    await nextTurn();
    if (this.#needsNoAnswer) this.#session.request?.stop({ reason: "completed" });
    return messages.map((message) =>
      message.role === "user" && this.#emptiedAt.includes(message.timestamp) ? emptied(message) : message,
    );
  }
}
