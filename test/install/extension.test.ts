import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, inject, test } from "vitest";
import { copySource, INSTALL_FORMS, install } from "../support/distribution.ts";
import { collector, describeEachPi, rpc, sandbox } from "../support/e2e.ts";
import { SHORT_BUDGET, SILENT } from "../support/fixtures.ts";
import { NEWEST_PI } from "../support/pi.ts";
import { envWith, MANAGERS } from "./managers.ts";

const published = inject("published");

async function installed(pi, source, manager = "npm 11", env = {}) {
  const settings = manager === "pnpm" ? { npmCommand: ["pnpm"] } : {};
  const box = await sandbox(pi, { script: [SILENT], bare: true, settings });
  const exit = await install(box, await source(published, box), { ...envWith(manager), ...env });
  expect(exit.code, exit.stdout + exit.stderr).toBe(0);
  return box;
}

async function expectWorking(box, loadedFrom) {
  const otlp = await collector();
  const exit = await box.run(["-p", "task"], { ...SHORT_BUDGET, OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url });
  expect(exit.code, exit.stderr).toBe(124);
  expect(otlp.requestSpans(), exit.stderr).toHaveLength(1);

  const { data } = await rpc(box).send({ type: "get_commands" });
  const ours = data.commands.filter(({ name }) => /budget|loops/.test(name));
  expect(ours.map(({ name }) => name).sort()).toEqual(["agent-budget", "budget", "budget-export", "loops"]);
  for (const { sourceInfo } of ours) expect(sourceInfo.path).toContain(`/${loadedFrom}/`);
}

describeEachPi("pi install", (pi) => {
  test.for(Object.keys(INSTALL_FORMS))("from a %s source loads the built bundles, once", async (form) => {
    await expectWorking(await installed(pi, INSTALL_FORMS[form]), "dist");
  });

  test("from git with ignore-scripts runs the source", async () => {
    const box = await installed(pi, INSTALL_FORMS.git, "npm 11", { npm_config_ignore_scripts: "true" });
    await expectWorking(box, "unbuilt");
  });
});

describe.for(MANAGERS.slice(1))("pi install through %s", (manager) => {
  test("from a tarball", async () => {
    await expectWorking(await installed(NEWEST_PI, INSTALL_FORMS.tarball, manager), "dist");
  });

  test("from git", async () => {
    const box = await installed(NEWEST_PI, INSTALL_FORMS.git, manager);
    await expectWorking(box, manager === "pnpm" ? "unbuilt" : "dist");
  });
});

test("the command that a bare clone names mends it", async () => {
  const box = await installed(NEWEST_PI, async (_published, { root }) => {
    await copySource(join(root, "clone"));
    return join(root, "clone");
  });
  const [, remedy] = /Run: (.*)/.exec((await box.run(["-p", "task"])).stderr);

  await promisify(execFile)("sh", ["-c", remedy], { env: envWith("npm 11") });

  await expectWorking(box, "dist");
});
