// npm run bench -- [--rounds 60] [section…]
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { NEWEST_PI } from "../support/pi.ts";
import { command } from "./cli.ts";
import { ledger, scopes } from "./core.ts";
import { mapping } from "./mapping.ts";
import { exitDelay, startUp } from "./one-shot.ts";
import { receipts } from "./receipt.ts";
import { commands, startUpAtScale } from "./scale.ts";
import { sharpness, warmSession } from "./warm.ts";

const SECTIONS = {
  startUp,
  exitDelay,
  warmSession,
  sharpness,
  scopes,
  ledger,
  mapping,
  receipts,
  commands,
  command,
  startUpAtScale,
};

const { values, positionals } = parseArgs({
  options: { rounds: { type: "string", default: "60" } },
  allowPositionals: true,
});
const unknown = positionals.find((name) => !(name in SECTIONS));
if (unknown) throw new Error(`${unknown} is not one of ${Object.keys(SECTIONS).join(", ")}`);

console.log(
  `Pi ${NEWEST_PI.version}, Node ${process.versions.node}, ${cpus().length} × ${cpus()[0].model}\n`,
);
console.log("| Figure | Measured | Target |\n|---|---|---|");
for (const name of positionals.length ? positionals : Object.keys(SECTIONS))
  await SECTIONS[name](Number(values.rounds));
