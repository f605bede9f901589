import type { ExtensionContext, ToolResultEvent } from "@earendil-works/pi-coding-agent";
import { type ActivityRecord, wasCutShort } from "../contract/activity.ts";
import type { Request } from "../core/request.ts";
import { childEnv, openLedgers } from "../kit/environment.ts";
import { surroundings } from "../kit/place.ts";
import { attempt } from "../support/attempt.ts";
import { setChildEnv } from "../support/env.ts";
import { describeStoppedChild } from "../views/notice.ts";
import { toModel } from "../views/to-model.ts";
import { ownsProcess } from "./cli.ts";
import type { Session } from "./session.ts";

/** Puts the processes and the sub-agents that a request starts inside it, and tells of those that a budget stopped. */
export class Children {
  readonly #session: Session;
  readonly #toldOf = new WeakSet<object>();
  /** A host's `process.env` is all its sessions', so only the CLI's own session writes to it. */
  #ownsEnv = false;

  constructor(session: Session) {
    this.#session = session;
    session.follow(({ request, ctx }) => {
      this.#ownsEnv = ownsProcess(ctx);
      if (this.#ownsEnv) surroundings.processPlace = () => session.place();
      return { onRecord: (record) => this.#hear(record, request) };
    });
  }

  /** Comes before each tool, which may start a child. */
  async prepare(): Promise<void> {
    const { request } = this.#session;
    await request?.tracing?.ready?.();
    if (!request || !this.#ownsEnv) return;
    attempt(() => {
      this.#refreshEnv();
      openLedgers(request);
    });
  }

  /** Adds to a tool's result why its sub-agents were stopped. */
  explainStops({ content, parentToolCallId }: ToolResultEvent, ctx: ExtensionContext) {
    const { request } = this.#session;
    if (!request || request.outcome || parentToolCallId) return undefined;
    request.ledger.sync();
    const stopped = [...request.requests.values()].flatMap(({ parentId, result }) =>
      parentId === request.id && result && wasCutShort(result) && !this.#toldOf.has(result) ? result : [],
    );
    if (stopped.length === 0) return undefined;
    for (const result of stopped) this.#toldOf.add(result);
    const text = stopped.map(describeStoppedChild).join(" ");
    this.#session.tell(ctx, `Turn budget: ${text}`, "warning", request);
    return { content: [...content, { type: "text" as const, text: `\n${toModel(text)}` }] };
  }

  #hear(record: ActivityRecord, request: Request): void {
    const ended = record.type === "activity" ? record.kind : undefined;
    const moved = record.type === "extended" || (ended === "wait" && request.pausedMs > 0);
    // A child that is starting has the old deadline, and must find the new one.
    if (moved) request.ledger.journal?.open();
    if (!this.#ownsEnv) return;
    if (record.type === "settled") setChildEnv({});
    else if (moved || record.type === "opening" || ended === "tool") this.#refreshEnv();
  }

  #refreshEnv(): void {
    const place = this.#session.place();
    setChildEnv(place ? childEnv(place, this.#session.options) : {});
  }
}
