#!/usr/bin/env node
import { version } from "../../package.json";
import { InvalidValue } from "../settings/values.ts";
import { EXIT_INVALID } from "../support/exit-codes.ts";
import { HelpWanted } from "./arguments.ts";
import { exportCommand } from "./export.ts";
import { HELP } from "./help.ts";
import { last, report } from "./history.ts";
import { complain, print } from "./output.ts";
import { run } from "./run.ts";

/** Each gives the exit code. */
const COMMANDS = new Map<string, (args: string[]) => number | Promise<number>>([
  ["run", run],
  ["report", report],
  ["last", last],
  ["export", exportCommand],
]);

async function main([name = "", ...args]: string[]): Promise<number> {
  if (["--version", "-v"].includes(name)) return print(version);
  if (["--help", "-h", "help"].includes(name)) return print(HELP);
  try {
    const command = COMMANDS.get(name);
    if (command) return await command(args);
    const names = [...COMMANDS.keys()].join(", ");
    throw new InvalidValue(name ? `"${name}" is not one of ${names}.` : `Give one of ${names}.`);
  } catch (error) {
    if (error instanceof HelpWanted) return print(HELP);
    if (error instanceof Error && "syscall" in error) {
      complain(error.message);
      return 1;
    }
    if (!(error instanceof InvalidValue)) throw error;
    complain(`${error.message} See pi-turn-budget --help.`);
    return EXIT_INVALID;
  }
}

void main(process.argv.slice(2)).then((code) => {
  process.exitCode = code;
});
