import type { RunningScope } from "../core/running-scope.ts";

export type Finish<Value> = { value?: Value } | { error: unknown };

/** Waits for `work`, and once the scope is stopped for `graceMs` more: enough to return what it has so far. */
export function finishOrStop<Value>(
  scope: RunningScope,
  graceMs: number,
  work: () => Value | Promise<Value>,
) {
  return new Promise<Finish<Value>>((resolve) => {
    let timer: NodeJS.Timeout | undefined;
    const giveUp = () => {
      timer = setTimeout(resolve, graceMs, {});
    };
    function finish(result: Finish<Value>): void {
      scope.signal.removeEventListener("abort", giveUp);
      clearTimeout(timer);
      resolve(result);
    }
    if (scope.signal.aborted) giveUp();
    else scope.signal.addEventListener("abort", giveUp);
    new Promise<Value>((resolveWork) => resolveWork(work())).then(
      (value) => finish({ value }),
      (error) => finish({ error }),
    );
  });
}
