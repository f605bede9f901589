// All that only someone who is looking needs. It is a bundle of its own, which a headless request never loads.
import type { CustomEntry, ExtensionContext } from "@earendil-works/pi-coding-agent";
import * as v from "valibot";
import type { Period } from "../settings/values.ts";
import type { StorageOptions } from "../store/folder.ts";
import { readHistory } from "../store/history.ts";
import { ReceiptSchema } from "../store/receipt.ts";
import { readLastReceipt } from "../store/receipts.ts";
import { attempt } from "../support/attempt.ts";
import { describeReceipt, type Look } from "../views/receipt.ts";
import { describeReport } from "../views/report.ts";
import { reportOn } from "../views/report-figures.ts";
import { findContent } from "./receipt-content.ts";

export { HELP } from "../views/help.ts";
export { describeProgress, describeStatus } from "../views/status.ts";
export { describeSaved, saveDefaults } from "./defaults.ts";

export function showReport(options: StorageOptions, cwd: string, period: Period | undefined): string[] {
  return describeReport(reportOn(readHistory(options, cwd), period, Date.now()));
}

/** No lines for an entry of another version. */
export function drawReceipt(entry: CustomEntry, ctx: ExtensionContext, look: Look): string[] {
  const { success, output } = v.safeParse(ReceiptSchema, entry.data);
  return success ? describeReceipt(output, { ...look, content: attempt(() => findContent(entry, ctx)) }) : [];
}

export function drawLastStored(options: StorageOptions, cwd: string, look: Look): string[] {
  const receipt = readLastReceipt(options, cwd);
  return receipt ? describeReceipt(receipt, look) : ["No request has ended in this folder yet."];
}
