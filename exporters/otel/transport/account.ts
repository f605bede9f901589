// Which batches a process may send unasked. A key alone may choose the account, so all headers count.
import { createHash } from "node:crypto";
import { resolve } from "node:path";
import type { Target } from "../target.ts";
import type { Entry } from "./entry.ts";

export const hash = (text: string, length = 16) =>
  createHash("sha256").update(text).digest("hex").slice(0, length);

export function addressOf(url: string, tenant = ""): string {
  const { origin, pathname, search } = new URL(url);
  return hash(origin + pathname + search + tenant);
}

export interface Account {
  /** What goes into the name of a batch that `writer` stores. */
  stamp(writer: string): Required<Pick<Entry, "address" | "account" | "project">>;
  /** Whether it was stored for this URL under these very headers. */
  owns(entry: Entry): boolean;
  maySend(entry: Entry): boolean;
}

/** `project` is any text that is the same for all processes of one project. */
export function accountOf(target: Target, project: string): Account {
  const address = addressOf(target.url);
  const v1Address = addressOf(target.url, target.tenant);
  const headers = target.headers ? Object.entries(target.headers).sort() : "unreadable";
  const { cert } = target.certificates;
  const credentials = JSON.stringify([headers, cert && resolve(cert.value)]);

  const accounts = new Map<string, string>();
  function accountUnder(salt: string): string {
    const account = accounts.get(salt) ?? hash(salt + credentials);
    accounts.set(salt, account);
    return account;
  }
  const projectUnder = (salt: string) => hash(salt + project, 8);
  const owns = (entry: Entry) => entry.address === address && entry.account === accountUnder(entry.writer);

  return {
    stamp: (writer) => ({ address, account: accountUnder(writer), project: projectUnder(writer) }),
    owns,
    maySend(entry) {
      // Of a batch from 0.1.0, the URL and the tenant are all that is known.
      if (!entry.account) return entry.address === v1Address;
      if (owns(entry)) return true;
      // The project's key was refused and has been replaced.
      return (
        entry.address === address && entry.marks.refused === 1 && entry.project === projectUnder(entry.writer)
      );
    },
  };
}
