// All that is known of a batch without reading it is in its file's name, so one rename changes it for everyone.
import type { Signal } from "../target.ts";

/** What has happened to a batch. Times are milliseconds since 1970. */
export interface Marks {
  /** Failures that may have been its own fault. */
  faults?: number;
  /** When it may be tried again after those. */
  restsUntil?: number;
  /** When its collector, by `Retry-After`, takes anything again. */
  heldUntil?: number;
  /** When it is dropped if it is still there. Set on an old batch by a process that may not send it. */
  expiresAt?: number;
  /** 1 once the credentials that it was stored under have been refused. */
  refused?: number;
}

export interface Claim {
  /** Stands for the machine or container in which `pid` means something. */
  host?: string;
  pid: number;
  until: number;
}

/** One batch on disk. */
export interface Entry {
  id: string;
  fileName: string;
  createdAt: number;
  signal: Signal;
  /** Stands for the URL, which may hold a secret. */
  address: string;
  /** Spans, or 1 for a report of metrics. */
  count: number;
  bytes: number;
  /** Random for each process, and the salt of the next two. */
  writer: string;
  /** Hashes of the headers and of the project. 0.1.0 stored neither. */
  account?: string;
  project?: string;
  marks: Marks;
  claim?: Claim;
}

const FILE_NAME =
  /^(v[12]-(\d+)-(traces|metrics)-(\w{16})-(\d+)-(\d+)-(\w+)-\d+(?:-(\w{16})-(\w{8}))?)((?:,\w+=\d+)*)(?:\.(?:(\w+)-)?(\d+)-(\d+))?\.json$/;

/** 0.1.0 wrote when a claim began, and held it for this long. */
const V1_CLAIM_MS = 300_000;

function parseMarks(text: string): Marks {
  const pairs = text.split(",").slice(1);
  return Object.fromEntries(
    pairs.map((pair) => pair.split("=")).map(([mark, value]) => [mark, Number(value)]),
  );
}

export function parseName(fileName: string): Entry | undefined {
  const parts = FILE_NAME.exec(fileName);
  if (!parts) return undefined;
  // By number, since an iterator is slow in code that is still cold, and an exit may list thousands.
  const { 1: id, 2: createdAt, 3: signal, 4: address, 5: count, 6: bytes, 7: writer } = parts;
  const { 8: account, 9: project, 10: marks, 11: host, 12: pid, 13: time } = parts;
  if (!id || !address || !writer || id.startsWith("v2") !== Boolean(account)) return undefined;
  return {
    id,
    fileName,
    createdAt: Number(createdAt),
    signal: signal as Signal,
    address,
    count: Number(count),
    bytes: Number(bytes),
    writer,
    account,
    project,
    marks: marks ? parseMarks(marks) : {},
    claim: pid ? { host, pid: Number(pid), until: Number(time) + (host ? 0 : V1_CLAIM_MS) } : undefined,
  };
}

export function formatId(parts: Omit<Entry, "id" | "fileName" | "marks">, serial: number): string {
  const { createdAt, signal, address, count, bytes, writer, account, project } = parts;
  return ["v2", createdAt, signal, address, count, bytes, writer, serial, account, project].join("-");
}

export function formatName(id: string, marks: Marks, claim?: Claim): string {
  const marked = Object.entries(marks).map(([mark, value]) => (value ? `,${mark}=${Math.ceil(value)}` : ""));
  return `${id}${marked.join("")}${claim ? `.${claim.host}-${claim.pid}-${claim.until}` : ""}.json`;
}

export const countItems = (entries: readonly Entry[]) => entries.reduce((sum, { count }) => sum + count, 0);
