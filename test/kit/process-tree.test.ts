import { expect, test } from "vitest";
import { membersOf, parsePs } from "../../src/support/process-tree.ts";

test("without sessions, as on macOS, a command is its group and its descendants, less the dead", () => {
  const processes = parsePs(`
    1     0     1 Ss   /sbin/launchd
   50     1    50 S    /usr/local/bin/node
   60    50    60 Ss   /bin/bash
   61    60    61 S+   timeout
   62     1    61 R    /Applications/My App/job runner
   63    60    60 Z    (sh)
   70    50    50 S    mcp-server
`);
  expect(membersOf(new Set([60]), processes).map(({ name }) => name)).toEqual([
    "bash",
    "timeout",
    "job runner",
  ]);
});
