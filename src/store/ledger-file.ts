// Processes share a ledger by appending to one file. Each reads the same lines in the same order, so all
// agree on whose claim came too late. Nothing is locked or rewritten, so a kill at any moment harms nothing.
import { randomUUID } from "node:crypto";
import {
  appendFileSync,
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import type { Entry, Journal, Ledger } from "../core/ledger.ts";
import { noSpend } from "../core/limits.ts";
import { attempt, debug } from "../support/attempt.ts";
import { type StorageOptions, storageDir } from "./folder.ts";
import { CHECKPOINT_START, type Checkpoint, formatLedgerLine, parseLedgerLine } from "./ledger-line.ts";

const CHECKPOINT_EVERY_BYTES = 16_384;
const DAY_MS = 86_400_000;

export const ledgerPath = (options: StorageOptions, name: string) =>
  join(storageDir(options), "ledgers", `${encodeURIComponent(name)}.jsonl`);

/** Removes the ledgers that nothing has been written to for long, at most once a day. */
function sweep(dir: string): void {
  const idleMs = (name: string) =>
    Date.now() - (statSync(join(dir, name), { throwIfNoEntry: false })?.mtimeMs ?? 0);
  if (idleMs("swept") < DAY_MS) return;
  writeFileSync(join(dir, "swept"), "", { mode: 0o600 });
  for (const name of readdirSync(dir).filter((name) => name.endsWith(".jsonl"))) {
    if (idleMs(name) > (name.startsWith("session-") ? 90 : 7) * DAY_MS)
      rmSync(join(dir, name), { force: true });
  }
}

function readBytes(path: string, from: number, to: number): Buffer {
  const bytes = Buffer.allocUnsafe(to - from);
  const file = openSync(path, "r");
  try {
    return bytes.subarray(0, readSync(file, bytes, 0, bytes.length, from));
  } finally {
    closeSync(file);
  }
}

/** Keeps `ledger` in the file at `path` from the moment that the file exists, and in memory until then. */
export class LedgerFile implements Journal {
  readonly path: string;
  fault?: string;
  readonly #ledger: Ledger;
  /** The scope's own process knows all that was spent before there was a file. Any other has only the file. */
  readonly #isOwner: boolean;
  readonly #writer = randomUUID().slice(0, 8);
  #written = 0;
  #inUse = false;
  /** Its totals may then hold what the file does not. */
  #failed = false;
  #readBytes = 0;
  #checkpointBytes = 0;

  constructor(ledger: Ledger, path: string, role: "owner" | "guest") {
    this.path = path;
    this.#ledger = ledger;
    this.#isOwner = role === "owner";
  }

  open(): void {
    if (this.#inUse) return;
    this.#inUse = true;
    this.#guarded(() => {
      mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
      appendFileSync(this.path, "", { mode: 0o600 });
      if (!this.#isOwner) this.#skipToCheckpoint();
    });
    attempt(() => sweep(dirname(this.path)));
    if (!this.#isOwner) return;
    const { spent, terms } = this.#ledger;
    this.#ledger.spent = noSpend();
    this.write({ spent });
    if (terms) this.write({ terms });
  }

  write(entry: Entry): boolean {
    if (!this.#inUse) return this.#ledger.apply(entry);
    const line = formatLedgerLine(entry, `${this.#writer}-${++this.#written}`);
    const granted = this.#guarded(() => {
      appendFileSync(this.path, `\n${line}\n`, { mode: 0o600 });
      return this.#catchUp(line);
    });
    if (granted === undefined) return this.#ledger.apply(entry);
    if (this.#readBytes - this.#checkpointBytes > CHECKPOINT_EVERY_BYTES)
      attempt(() => this.#writeCheckpoint());
    return granted;
  }

  read(): void {
    if (!this.#inUse && existsSync(this.path)) this.open();
    if (this.#inUse) this.#guarded(() => this.#catchUp());
  }

  #size(): number {
    return statSync(this.path, { throwIfNoEntry: false })?.size ?? 0;
  }

  /** Applies the whole lines that are new, and says how `own` fared among them. */
  #catchUp(own?: string): boolean | undefined {
    const size = this.#size();
    if (size < this.#readBytes) return this.#startAgain();
    if (size === this.#readBytes) return undefined;
    const bytes = readBytes(this.path, this.#readBytes, size);
    const whole = bytes.lastIndexOf("\n") + 1;
    this.#readBytes += whole;
    let granted: boolean | undefined;
    for (const line of bytes.toString("utf8", 0, whole).split("\n")) {
      const entry = line && parseLedgerLine(line);
      if (!entry) continue;
      if ("checkpoint" in entry) this.#checkpointBytes = entry.checkpoint.bytes;
      else if (line === own) granted = this.#ledger.apply(entry);
      else this.#ledger.apply(entry);
    }
    return granted;
  }

  /** The file was removed. An owner puts back what it held. */
  #startAgain(): undefined {
    this.#inUse = false;
    this.#readBytes = this.#checkpointBytes = 0;
    if (!this.#isOwner) this.#ledger.spent = noSpend();
    this.open();
  }

  #writeCheckpoint(): void {
    if (this.#failed) return;
    const { spent, terms } = this.#ledger;
    appendFileSync(
      this.path,
      `\n${formatLedgerLine({ checkpoint: { bytes: this.#readBytes, spent, terms } })}\n`,
    );
    this.#checkpointBytes = this.#readBytes;
  }

  #skipToCheckpoint(): void {
    const size = this.#size();
    const tail = readBytes(this.path, Math.max(0, size - 4 * CHECKPOINT_EVERY_BYTES), size)
      .toString()
      .split("\n");
    const last = tail
      .filter((line) => line.startsWith(CHECKPOINT_START))
      .map(parseLedgerLine)
      .findLast(Boolean);
    if (!last) return;
    const { bytes, spent, terms } = (last as Checkpoint).checkpoint;
    Object.assign(this.#ledger, { spent, terms });
    this.#readBytes = this.#checkpointBytes = bytes;
  }

  /** The owner carries on in memory. A guest can no longer know the spend, so its limits there bar every call. */
  #guarded<Result>(action: () => Result): Result | undefined {
    try {
      return action();
    } catch (error) {
      debug("%o", error);
      this.#failed = true;
      if (!this.#isOwner)
        this.fault = `its ledger cannot be used (${(error as NodeJS.ErrnoException).code}).`;
      return undefined;
    }
  }
}

/** Joins a ledger that other processes may write to as well. */
export function joinLedger(ledger: Ledger, path: string): Ledger {
  ledger.journal = new LedgerFile(ledger, path, "guest");
  ledger.journal.open();
  ledger.sync();
  return ledger;
}
