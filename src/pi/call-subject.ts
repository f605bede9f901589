/** What a tool call is about, in the arguments that Pi's tools and the common extensions use for it. */
const SUBJECT_KEYS = ["command", "pattern", "path", "file_path", "url", "query", "agent", "task"];

const LONGEST = 200;

/** Such as `npm test` or `src/cart.js`. It is content, so it is for the screen alone. */
export function subjectOf(args: Record<string, unknown> | undefined, cwd: string): string {
  const subject = SUBJECT_KEYS.map((key) => args?.[key]).find((value) => typeof value === "string") ?? "";
  const short = subject.startsWith(`${cwd}/`)
    ? subject.slice(cwd.length + 1)
    : subject.replace(`cd ${cwd} && `, "");
  return short.trim().slice(0, LONGEST).replace(/\s+/g, " ");
}
