import { expect, test } from "vitest";
import { printable } from "../../src/support/printable.ts";

test("control characters and reordering marks are spelled out, and any script is left alone", () => {
  expect(printable("\x1b[2J\r\n\x9b\u202e")).toBe("\\u001b[2J\\u000d\\u000a\\u009b\\u202e");
  expect(printable("予算 תקציב 👩‍💻")).toBe("予算 תקציב 👩‍💻");
});
