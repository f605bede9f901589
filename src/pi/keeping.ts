// What is stored of each request. All of it is best-effort, and one failure does not cost the others.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { RECEIPT_TYPE } from "../contract/events.ts";
import type { Observer } from "../core/observer.ts";
import { keepEvidence } from "../store/evidence.ts";
import { appendHistory, projectKey } from "../store/history.ts";
import { endLine, type HistoryLine, startLine } from "../store/history-line.ts";
import type { Receipt } from "../store/receipt.ts";
import { appendReceipt } from "../store/receipts.ts";
import { StepLog } from "../store/step-log.ts";
import { attempt } from "../support/attempt.ts";
import { STEPS_TYPE } from "./receipts.ts";
import type { Run, Session } from "./session.ts";

/** Both lines of the history, and the receipt. */
function keepSteps(pi: ExtensionAPI, { options }: Session, { request, ctx: { cwd } }: Run): Observer {
  const log = new StepLog();
  let start: HistoryLine | undefined;
  let receipt: Receipt | undefined;
  return {
    onRecord(record) {
      log.hear(record);
      if (record.type === "opening") {
        start = startLine(projectKey(cwd), record);
        appendHistory(options, start);
      } else if (record.type === "summary") {
        const summed = log.sumUp(request, record);
        receipt = summed.receipt;
        attempt(() => start && appendHistory(options, endLine(start, record, summed.times)));
        if (!request.caller) appendReceipt(options, cwd, receipt);
      } else if (record.type === "settled") {
        // Only now, so that it comes after all else of the request in the transcript.
        pi.appendEntry(STEPS_TYPE, receipt);
      }
    },
  };
}

export function keepRecords(pi: ExtensionAPI, session: Session): void {
  session.follow((run) => keepSteps(pi, session, run));
  // A sub-agent's would appear in the middle of its parent's request.
  session.follow(({ request, ctx, settings }) =>
    settings.values.evidence === false || request.caller ? undefined : keepEvidence(ctx.cwd),
  );
  session.follow(() => ({ onEvent: (event) => pi.appendEntry(RECEIPT_TYPE, event) }));
}
