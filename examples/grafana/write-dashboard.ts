import { writeFileSync } from "node:fs";
import { FILES } from "./source/files.ts";

for (const [name, text] of Object.entries(FILES)) writeFileSync(new URL(name, import.meta.url), text);
