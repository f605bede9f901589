import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { attempt } from "../support/attempt.ts";

export { attempt };

/** An SDK host's `dispose()` says nothing, and only makes `ctx` stale. */
export function isDisposed(ctx: ExtensionContext): boolean {
  return attempt(() => ctx.cwd) === undefined;
}
