// A clone that no package manager has built.
import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { copySource } from "../support/distribution.ts";
import { describeEachPi, sandbox } from "../support/e2e.ts";
import { SHORT_BUDGET, SILENT } from "../support/fixtures.ts";
import { ROOT } from "../support/pi.ts";
import { scratchDir } from "../support/scratch.ts";

describeEachPi("an unbuilt clone", (pi) => {
  async function withClone() {
    const clone = scratchDir();
    await copySource(clone);
    return { clone, box: await sandbox(pi, { script: [SILENT], settings: { packages: [clone] } }) };
  }

  test("keeps the deadline, from its source", async () => {
    const { clone, box } = await withClone();
    symlinkSync(join(ROOT, "node_modules"), join(clone, "node_modules"));
    const exit = await box.run(["-p", "task"], SHORT_BUDGET);
    expect(exit.code, exit.stderr).toBe(124);
  });

  test("is not looked for when a built package lies in Pi's extensions folder", async () => {
    const box = await sandbox(pi, { script: [SILENT], bare: true });
    for (const name of ["package.json", "dist", "unbuilt"])
      cpSync(join(ROOT, name), join(box.agentDir, "extensions/budget", name), { recursive: true });
    const exit = await box.run(["-p", "task"], SHORT_BUDGET);
    expect(exit.code, exit.stderr).toBe(124);
  });

  test("without its dependencies runs nothing, and names the remedy", async () => {
    const { clone, box } = await withClone();
    const exit = await box.run(["-p", "task"]);
    expect(exit).toMatchObject({ code: 1, stderr: expect.stringContaining(`cd "${clone}" && npm install`) });
    expect(box.model.requests).toEqual([]);
  });
});
