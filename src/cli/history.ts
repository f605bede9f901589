// `report` and `last`: what Pi has recorded, without Pi.
import { InvalidValue, PERIOD, parseOrRefuse } from "../settings/values.ts";
import { readHistory } from "../store/history.ts";
import { readLastReceipt } from "../store/receipts.ts";
import { type Colour, describeReceipt, type Look } from "../views/receipt.ts";
import { describeReport } from "../views/report.ts";
import { reportOn } from "../views/report-figures.ts";
import { readArguments } from "./arguments.ts";
import { complain, print } from "./output.ts";

const ANSI_CODES: Record<Colour, number> = {
  success: 32,
  warning: 33,
  error: 31,
  accent: 36,
  muted: 2,
  dim: 2,
};

/** `hasColors` obeys `NO_COLOR` and `TERM=dumb`. */
function lookOf({ isTTY, columns, hasColors }: NodeJS.WriteStream): Look {
  const paint: Look["paint"] = (colour, text) => `\x1b[${ANSI_CODES[colour]}m${text}\x1b[0m`;
  return { width: columns || undefined, paint: isTTY && hasColors() ? paint : undefined };
}

const printJson = (value: object) => print(JSON.stringify(value, null, 2));

export function report(args: string[]): number {
  const { flags, words } = readArguments(args, { switches: ["json", "all"] });
  const period = words.length > 0 ? parseOrRefuse("The period", words.join(" "), PERIOD) : undefined;
  const figures = reportOn(readHistory({}, flags.has("all") ? undefined : process.cwd()), period, Date.now());
  return flags.has("json") ? printJson(figures) : print(describeReport(figures).join("\n"));
}

export function last(args: string[]): number {
  const { flags, words } = readArguments(args, { switches: ["json"] });
  if (words.length > 0) throw new InvalidValue(`last takes only --json, not "${words.join(" ")}".`);
  const receipt = readLastReceipt({}, process.cwd());
  if (!receipt) {
    complain("No request has ended in this folder yet.");
    return 1;
  }
  return flags.has("json")
    ? printJson(receipt)
    : print(describeReceipt(receipt, lookOf(process.stdout)).join("\n"));
}
