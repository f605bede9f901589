import { expect, test } from "vitest";
import { createAdmission, type Delivery } from "../../src/loops/core/admission.ts";
import { limitComplaints, QUIET_PERIOD_MS } from "../../src/loops/core/complaints.ts";

function event(trigger: number, eventId?: string, project = "/srv/shop"): Delivery {
  return { schemaVersion: 1, triggerId: `trigger_${String(trigger).padStart(8, "0")}`, eventId, project };
}

test("a trigger has one current and one pending delivery, and the pending one moves up", () => {
  const admission = createAdmission();
  const [first, second, third] = [event(1), event(1), event(1)];
  expect([first, second, third].map(admission.admit)).toEqual(["current", "pending", "coalesced"]);
  expect(admission.isCurrent(second)).toBe(false);

  admission.finish(first);
  expect(admission.isCurrent(second)).toBe(true);
  expect(admission.admit(third)).toBe("pending");
});

test("an event that was merged into a run that never came may be sent again", () => {
  const admission = createAdmission();
  const [ran, pending, merged] = ["a", "b", "c"].map((eventId) => event(1, eventId));
  [ran, pending, merged].forEach(admission.admit);
  admission.finish(ran);
  admission.withdraw(pending);
  expect([ran, merged, pending].map(admission.admit)).toEqual(["duplicate", "current", "pending"]);
});

test("the newest 128 event IDs are remembered, for each trigger of each project", () => {
  const admission = createAdmission();
  for (let index = 0; index <= 128; index++) admission.admit(event(1, `e${index}`));

  expect(admission.admit(event(1, "e1"))).toBe("duplicate");
  expect(admission.admit(event(1, "e128"))).toBe("duplicate");
  expect(admission.admit(event(2, "e1"))).toBe("current");
  expect(admission.admit(event(1, "e1", "/srv/blog"))).toBe("current");
  expect(admission.admit(event(1, "e0"))).toBe("coalesced");
});

test("an event that ran is a duplicate, and one that was withdrawn may come again", () => {
  const admission = createAdmission();
  const [ran, withdrawn] = [event(1, "a"), event(1, "b")];
  admission.admit(ran);
  admission.admit(withdrawn);
  admission.finish(ran);
  admission.withdraw(withdrawn);
  expect([ran, withdrawn].map(admission.admit)).toEqual(["duplicate", "current"]);
});

test("64 triggers may have work, and the 65th gets in once one is done", () => {
  const admission = createAdmission();
  const events = Array.from({ length: 65 }, (_, index) => event(index, "e"));
  expect(events.map(admission.admit)).toEqual([...Array(64).fill("current"), "full"]);
  expect(admission.admit(event(1))).toBe("pending");

  admission.finish(events[0]);
  expect(admission.admit(events[64])).toBe("current");
});

test("each kind of problem is shown once a minute, with a count of what was held back", () => {
  let now = 0;
  const shown: string[] = [];
  const complain = limitComplaints(
    (message) => shown.push(message),
    () => now,
  );

  complain("invalid", "first");
  now = QUIET_PERIOD_MS - 1;
  complain("invalid", "second");
  complain("invalid", "third");
  complain("paused", "other");
  now++;
  complain("invalid", "fourth");

  expect(shown).toEqual(["first", "other", "fourth (2 more like it since the last notice)"]);
});
