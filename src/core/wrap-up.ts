import type { ActivityRecord } from "../contract/activity.ts";
import { STOP_OF, spentOf, totalTokens } from "./limits.ts";
import type { Observer } from "./observer.ts";
import type { Request } from "./request.ts";
import type { Stop } from "./scope.ts";

/** A summary is often longer than the calls before it. */
const CALL_TIME_FACTOR = 2;
/** A tenth of the budget up to this much is kept however quick the calls have been. */
const SAFE_CALL_MS = 15_000;
/** For the commands to end, which may take their whole grace, and the call to start. */
const CHANGEOVER_MS = 1200;

/** Keeps back what one last model call needs, judged by the request's own calls, and says when to make it. */
export class WrapUp implements Observer {
  readonly #request: Request;
  readonly #share: number;
  #slowestMs = 0;
  #dearest = { usd: 0, tokens: 0 };

  constructor(request: Request, percent: number) {
    this.#request = request;
    this.#share = percent / 100;
  }

  onRecord(record: ActivityRecord): void {
    if (record.type === "activity" && record.kind === "model") {
      const { usd, tokens } = this.#dearest;
      this.#slowestMs = Math.max(this.#slowestMs, record.endMs - record.startMs);
      if (record.usage)
        this.#dearest = {
          usd: Math.max(usd, record.usage.usd),
          tokens: Math.max(tokens, totalTokens(record.usage)),
        };
    } else if (record.type !== "opening" && record.type !== "extended") {
      return;
    }
    const budgetMs = this.#request.budgetMs();
    const callMs = Math.max(CALL_TIME_FACTOR * this.#slowestMs, Math.min(budgetMs / 10, SAFE_CALL_MS));
    this.#request.reserve = {
      ms: Math.ceil(Math.min(callMs + CHANGEOVER_MS, budgetMs / 2)),
      ...this.#dearest,
      modelCalls: 1,
    };
    this.#request.publishTerms();
  }

  msUntilReserve(): number {
    return this.#request.remainingMs() - (this.#request.reserve.ms ?? 0);
  }

  /** Whether the request has used its share of the time, or of what any limit left it. */
  isAtMark(): boolean {
    const request = this.#request;
    const used = request.standings().map(({ key, limit, spent }) => {
      const own = spentOf(request.ledger.spent, key);
      return own / (own + limit - spent);
    });
    return [request.elapsedMs() / request.budgetMs(), ...used].some((share) => share >= this.#share - 1e-9);
  }

  /** The budget of which only the reserve is left, or would be after the call that comes next. */
  reserveReached(next: "toolCalls" | "modelCalls"): Stop | undefined {
    const request = this.#request;
    if (this.msUntilReserve() <= 0) return request.timeStop();
    const short = request.standings().find(({ scope, key, limit, spent }) => {
      if (next === "toolCalls") return key === next && spent >= limit;
      // Sub-agents of one parent all need a last call from its limit.
      const sharers = scope !== request && scope.kind === "request" ? Math.max(1, scope.ledger.running) : 1;
      return limit - spent < 2 * sharers * (request.reserve[key] ?? 0) - 1e-9;
    });
    return short && { reason: STOP_OF[short.key], scope: short.scope };
  }
}
