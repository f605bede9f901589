// The bundles' bytecode, in the folder of Node's compile cache.

import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import Module from "node:module";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { sandbox } from "../support/e2e.ts";
import { NEWEST_PI, ROOT } from "../support/pi.ts";
import { scratchDir } from "../support/scratch.ts";

describe.runIf(Module.enableCompileCache)("bytecode", () => {
  async function installed() {
    const [copy, cache] = [scratchDir(), scratchDir()];
    for (const name of ["package.json", "dist", "unbuilt"])
      cpSync(join(ROOT, name), join(copy, name), { recursive: true });
    const box = await sandbox(NEWEST_PI, { bare: true, env: { NODE_COMPILE_CACHE: cache } });
    // Makes every run the one that adds to what is stored, or none.
    const dice = box.write("dice.cjs", "Math.random = () => Number(process.env.ROLL ?? 0.99);");
    const run = (prompt, env = {}) =>
      box.run(["-e", copy, "-p", prompt], { NODE_OPTIONS: `--require ${dice}`, ...env });
    const stored = () =>
      readdirSync(cache, { recursive: true })
        .filter((name) => name.includes("pi-turn-budget"))
        .map((name) => join(cache, name));
    return { run, stored, bundle: join(copy, "dist/extensions.cjs") };
  }

  test("is stored once, and now and then grows by what a later run uses", async () => {
    const { run, stored } = await installed();
    await run("/budget clear");
    const first = statSync(stored()[0]);

    expect(await run("task")).toMatchObject({ code: 0, stdout: "Done.\n", stderr: "" });
    expect(stored().map((path) => statSync(path).mtimeMs)).toEqual([first.mtimeMs]);

    await run("task", { ROLL: "0" });
    expect(statSync(stored()[0]).size).toBeGreaterThan(first.size);
  });

  test.for([
    ["cut short", (bytes) => bytes.subarray(0, 1000)],
    ["emptied", () => ""],
    ["overwritten in the middle", (bytes) => bytes.fill(0xff, 2000, 50_000)],
  ])("that is %s is not run, and is replaced", async ([, damage]) => {
    const { run, stored } = await installed();
    await run("task");
    const [path] = stored();
    writeFileSync(path, damage(readFileSync(path)));
    const damaged = readFileSync(path);

    expect(await run("task")).toMatchObject({ code: 0, stdout: "Done.\n", stderr: "" });
    expect(readFileSync(path).equals(damaged)).toBe(false);
  });

  test("gives way to a new source of the same length", async () => {
    const { run, bundle } = await installed();
    expect((await run("/budget clear")).stderr).toBe("No override was pending.\n");
    writeFileSync(bundle, readFileSync(bundle, "utf8").replace("was pending.", "was waiting."));
    expect((await run("/budget clear")).stderr).toBe("No override was waiting.\n");
  });

  test("is not stored where Node's cache is off", async () => {
    const { run, stored } = await installed();
    expect(await run("task", { NODE_DISABLE_COMPILE_CACHE: "1" })).toMatchObject({ code: 0, stderr: "" });
    expect(stored()).toEqual([]);
  });
});
