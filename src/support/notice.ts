import { printable } from "./printable.ts";

export type NoticeLevel = "info" | "warning" | "error";

/** Something for a person to read. */
export interface Notice {
  text: string;
  level: NoticeLevel;
  /** Of the request that it is about, if any. */
  requestId?: string;
  correlationId?: string;
}

export interface NoticeOptions {
  /** Takes the notices that would go to stderr or to Pi's UI. */
  onNotice?(notice: Notice): void;
}

/** The console ignores a closed stderr, where a plain write would end the process. */
export const writeLines = (text: string) => console.error("%s", text);

export const writeNotice = ({ text }: Notice) => writeLines(printable(text));
