// The latest receipts of all folders, for whoever has no session to find them in.
import { join } from "node:path";
import { identifyProject, type StorageOptions, storageDir } from "./folder.ts";
import { type Receipt, ReceiptSchema } from "./receipt.ts";
import { appendLine, parseLine, readLines } from "./segments.ts";

const SEGMENTS_KEPT = 2;

const receiptsDir = (options: StorageOptions) => join(storageDir(options), "receipts");

export function appendReceipt(options: StorageOptions, cwd: string, receipt: Receipt): void {
  appendLine(receiptsDir(options), SEGMENTS_KEPT, { folder: identifyProject(cwd).key, ...receipt });
}

/** Of the last request that ended in `cwd`. */
export function readLastReceipt(options: StorageOptions, cwd: string): Receipt | undefined {
  const start = `{"folder":"${identifyProject(cwd).key}"`;
  const json = readLines(receiptsDir(options), SEGMENTS_KEPT).findLast(
    (line) => line.startsWith(start) && parseLine(ReceiptSchema, line),
  );
  return parseLine(ReceiptSchema, json);
}
