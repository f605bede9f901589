// Stand-ins for your model client and your tool, so that the example runs with no key.
import { setTimeout as sleep } from "node:timers/promises";

export async function ask(messages: string[], signal: AbortSignal) {
  await sleep(200, undefined, { signal });
  const wantsSearch = messages.length === 1;
  const text = wantsSearch ? "failed tests" : `The build is red because ${messages.at(-1)}.`;
  return { text, wantsSearch, usage: { inputTokens: 900, outputTokens: 40, usd: 0.01 } };
}

export function search(_query: string, signal: AbortSignal): Promise<string> {
  return sleep(100, "cart.test.js fails", { signal });
}
