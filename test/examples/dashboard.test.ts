import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { FILES } from "../../examples/grafana/source/files.ts";

test.each(Object.entries(FILES))(
  "%s is what its source builds (if not, `npm run dashboard`)",
  (name, text) => {
    const committed = readFileSync(new URL(`../../examples/grafana/${name}`, import.meta.url), "utf8");
    expect(parse(committed)).toEqual(parse(text));
  },
);
