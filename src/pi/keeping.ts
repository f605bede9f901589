// What is stored of each request. All of it is best-effort, and one failure does not cost the others.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { RECEIPT_TYPE } from "../contract/events.ts";
import { createEvidenceWriter } from "../store/evidence.ts";
import { openHistory } from "../store/history.ts";
import type { Session } from "./session.ts";

export function keepRecords(pi: ExtensionAPI, session: Session): void {
  session.follow(({ ctx }) => {
    const history = openHistory(session.options, ctx.cwd);
    return {
      onRecord: (record) =>
        (record.type === "opening" || record.type === "summary") && history.append(record),
    };
  });
  // A sub-agent's would appear in the middle of its parent's request.
  session.follow(({ request, ctx, settings }) =>
    settings.values.evidence === false || request.caller
      ? undefined
      : { onEvent: createEvidenceWriter(ctx.cwd) },
  );
  session.follow(() => ({ onEvent: (event) => pi.appendEntry(RECEIPT_TYPE, event) }));
}
