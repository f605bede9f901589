import { randomUUID } from "node:crypto";
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { attempt } from "../../../src/support/attempt.ts";
import type { Signal } from "../target.ts";
import { type Account, hash } from "./account.ts";
import type { Batch } from "./batch.ts";
import { type Claim, type Entry, formatId, formatName, type Marks, parseName } from "./entry.ts";

export const OUTBOX_LIMITS = { files: 4000, bytes: 50_000_000, ageMs: 30 * 86_400_000 };

/** A claim outlasts its upload by this much, for clocks that differ. It is all that a new batch gets. */
const CLAIM_MARGIN_MS = 30_000;
const LONGEST_CLAIM_MS = 3_600_000;

export interface Outbox {
  /** `replaces` is the ID of a batch of this process that the new one makes needless. */
  add(signal: Signal, account: Account, batch: Batch, replaces?: string): Entry;
  /** Claims a batch of this process, if it still waits and has had no fault. */
  takeBack(id: string): boolean;
  /** Oldest first. Files of another version or origin are neither listed nor touched. */
  list(): Entry[];
  isOwn(entry: Entry): boolean;
  /** Whether no sender is at work on it. */
  isFree(entry: Entry): boolean;
  /** Takes the entry from all other senders, for an upload of up to `forMs`. False if one of them was first. */
  claim(entry: Entry, forMs: number): boolean;
  /** Nothing if the file cannot be read just now. */
  read(entry: Entry): string | undefined;
  /** Gives up the claim, and adds `marks`. */
  putBack(entry: Entry, marks?: Marks): void;
  /** False if it was gone already. */
  remove(entry: Entry): boolean;
}

/** The free entries, oldest first, that must go for the rest to fit the limits. */
export function overflow(
  entries: readonly Entry[],
  isFree: Outbox["isFree"],
  limits = OUTBOX_LIMITS,
): Entry[] {
  let bytes = entries.reduce((sum, entry) => sum + entry.bytes, 0);
  let files = entries.length;
  return entries.filter((entry) => {
    if ((files <= limits.files && bytes <= limits.bytes) || !isFree(entry)) return false;
    files--;
    bytes -= entry.bytes;
    return true;
  });
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

/**
 * A folder of batches that many processes share. A rename is the only lock: whoever renames a file
 * sends it. What the disk refuses is held in memory instead, and `onDiskError` is told.
 */
export function openOutbox(dir: string, onDiskError: (error: unknown) => void): Outbox {
  const writer = randomUUID().slice(-12);
  const host = hash(hostname() + attempt(() => readlinkSync("/proc/self/ns/pid")), 8);
  const unsaved = new Map<string, string>();
  /** New batches stay claimed until their first try, so that no one reads half a file or takes it for a backlog. */
  const untried = new Set<string>();
  /** By ID, under their current names. */
  const own = new Map<string, Entry>();
  let written = 0;

  const claimFor = (forMs: number): Claim => ({
    host,
    pid: process.pid,
    until: Date.now() + Math.min(forMs + CLAIM_MARGIN_MS, LONGEST_CLAIM_MS),
  });

  function isFree({ claim, fileName }: Entry): boolean {
    if (!claim || untried.has(fileName) || claim.until < Date.now()) return true;
    // A process in another container cannot be seen from here, so its claim holds until it runs out.
    return claim.host === host && !isAlive(claim.pid);
  }

  function rename(entry: Entry, marks: Marks, claim?: Claim): boolean {
    const fileName = formatName(entry.id, marks, claim);
    if (fileName === entry.fileName) return true;
    const text = unsaved.get(entry.fileName);
    untried.delete(entry.fileName);
    try {
      if (text === undefined) renameSync(join(dir, entry.fileName), join(dir, fileName));
      else if (unsaved.delete(entry.fileName)) unsaved.set(fileName, text);
    } catch {
      return false;
    }
    Object.assign(entry, { fileName, marks, claim });
    if (own.has(entry.id)) own.set(entry.id, entry);
    return true;
  }

  function remove(entry: Entry): boolean {
    const { id, fileName } = entry;
    // Or the end of the round would try to put it back.
    entry.claim = undefined;
    own.delete(id);
    untried.delete(fileName);
    try {
      if (!unsaved.delete(fileName)) unlinkSync(join(dir, fileName));
      return true;
    } catch {
      return false;
    }
  }

  return {
    add(signal, account, batch, replaces = "") {
      const outdated = own.get(replaces);
      const { refused, heldUntil } = outdated?.marks ?? {};
      const text = JSON.stringify(batch);
      const size = { count: batch.spans?.length ?? 1, bytes: text.length };
      const id = formatId(
        { createdAt: Date.now(), signal, writer, ...size, ...account.stamp(writer) },
        written++,
      );
      const fileName = formatName(id, { refused, heldUntil }, claimFor(0));
      try {
        mkdirSync(dir, { recursive: true, mode: 0o700 });
        writeFileSync(join(dir, fileName), text, { mode: 0o600, flag: "wx" });
      } catch (error) {
        attempt(() => unlinkSync(join(dir, fileName)));
        unsaved.set(fileName, text);
        onDiskError(error);
      }
      untried.add(fileName);
      const entry = parseName(fileName) as Entry;
      own.set(id, entry);
      if (outdated) remove(outdated);
      return entry;
    },
    takeBack(id) {
      const entry = own.get(id);
      return (
        entry !== undefined && !entry.marks.faults && isFree(entry) && rename(entry, entry.marks, claimFor(1))
      );
    },
    list() {
      const names = [...(attempt(() => readdirSync(dir)) ?? []), ...unsaved.keys()];
      return names.flatMap((name) => parseName(name) ?? []).sort((a, b) => a.createdAt - b.createdAt);
    },
    isOwn: (entry) => entry.writer === writer,
    isFree,
    claim: (entry, forMs) => rename(entry, entry.marks, claimFor(forMs)),
    read: ({ fileName }) => unsaved.get(fileName) ?? attempt(() => readFileSync(join(dir, fileName), "utf8")),
    putBack: (entry, marks) => void rename(entry, { ...entry.marks, ...marks }),
    remove,
  };
}
