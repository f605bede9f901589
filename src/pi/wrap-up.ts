// Gets an answer before the hard stop. Each notice is appended to the conversation and stays there:
// a model that signs its thinking refuses a request whose past has changed.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { ActivityRecord } from "../contract/activity.ts";
import type { CallKey } from "../core/limits.ts";
import type { Observer } from "../core/observer.ts";
import { labelOf } from "../core/scope.ts";
import { WrapUp } from "../core/wrap-up.ts";
import { describeLeft } from "../views/status.ts";
import { LAST_CALL, NOTICE_TYPE, timeIsShort } from "../views/to-model.ts";
import { isCurrentPi } from "./lifecycle.ts";
import type { Run, Session } from "./session.ts";
import type { ShellCommands } from "./shell-commands.ts";

/** A model may try tools once more before it answers. */
const MOST_LAST_CALLS = 2;

type Stage = "mark" | "last call";

export class Landing implements Observer {
  readonly #run: Run;
  readonly #pi: ExtensionAPI;
  readonly #session: Session;
  readonly #commands: ShellCommands;
  readonly #plan: WrapUp;
  #told?: Stage;
  #lastCalls = 0;
  #timer?: NodeJS.Timeout;

  /** Nothing unless wrap-up is on. */
  static of(run: Run, pi: ExtensionAPI, session: Session, commands: ShellCommands): Landing | undefined {
    const percent = labelOf(run.request, "wrapUpPercent");
    return percent === undefined ? undefined : new Landing(run, pi, session, commands, percent);
  }

  private constructor(
    run: Run,
    pi: ExtensionAPI,
    session: Session,
    commands: ShellCommands,
    percent: number,
  ) {
    this.#run = run;
    this.#pi = pi;
    this.#session = session;
    this.#commands = commands;
    this.#plan = new WrapUp(run.request, percent);
  }

  onRecord(record: ActivityRecord): void {
    this.#plan.onRecord(record);
    if (record.type === "started" || record.type === "summary") this.#watchReserve();
  }

  onTick(): void {
    this.#watchReserve();
  }

  refusesTool(): boolean {
    this.#advise("toolCalls");
    return this.#run.request.cutShortBy !== undefined;
  }

  /** Call only when another model call is certain. At any other time, old Pi would make one for the notice. */
  beforeNextCall(): void {
    if (!this.#run.steps.isAskingModel) this.#advise("modelCalls");
  }

  beforeRetry(): void {
    if (isCurrentPi(this.#pi)) this.#advise("modelCalls");
  }

  beforeModelCall(): void {
    const { request, steps, ctx } = this.#run;
    if (this.#told !== "last call" || ctx.signal?.aborted) return;
    if (!steps.isBackingOff) this.#lastCalls++;
    if (steps.hasAnswered || this.#lastCalls > MOST_LAST_CALLS) request.stop({ reason: "wrap_up" });
  }

  #watchReserve(): void {
    clearTimeout(this.#timer);
    const waitMs = this.#plan.msUntilReserve();
    // A tick comes first otherwise.
    if (!this.#run.request.outcome && waitMs <= 1000)
      this.#timer = setTimeout(() => this.#stopTools(), waitMs + 1);
  }

  /** A model call that is under way is left to finish: it may be the answer. */
  #stopTools(): void {
    const { request, steps, ctx } = this.#run;
    const { runningTools } = steps;
    if (runningTools.length === 0 || this.#plan.msUntilReserve() > 0 || request.check()) return;
    request.cutShortBy ??= request.timeStop();
    if (this.#commands.stop() >= runningTools.length) return;
    // Only an abort ends any other tool.
    this.#session.lifecycle.interrupt?.(ctx, () => this.#tell("last call", { triggerTurn: true }));
  }

  #advise(next: CallKey): void {
    const { request, steps, ctx } = this.#run;
    if (this.#session.isShut() || ctx.signal?.aborted || !steps.canAskModel()) return;
    request.cutShortBy ??= this.#plan.reserveReached(next);
    const isAtMark = next === "modelCalls" && this.#plan.isAtMark();
    const due = request.cutShortBy ? "last call" : isAtMark ? "mark" : undefined;
    if (!due || this.#told === due || this.#told === "last call") return;
    // Old Pi can put a message after a tool's result only through its steering queue.
    this.#tell(due, isCurrentPi(this.#pi) ? { triggerTurn: false } : { deliverAs: "steer" });
  }

  #tell(stage: Stage, delivery: Parameters<ExtensionAPI["sendMessage"]>[1]): void {
    const { request, ctx } = this.#run;
    this.#told = stage;
    request.wrapUpMs ??= request.elapsedMs();
    const left = describeLeft(request).join(", ");
    const content = stage === "mark" ? timeIsShort(left) : LAST_CALL;
    this.#pi.sendMessage({ customType: NOTICE_TYPE, content, display: false }, delivery);
    const what = stage === "mark" ? "told to wrap up" : "asked for its last answer";
    this.#session.tell(ctx, `Turn budget: with ${left} left, the model was ${what}.`, "warning", request);
  }
}
