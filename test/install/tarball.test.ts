import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { marked } from "marked";
import { expect, inject, test } from "vitest";
import manifest from "../../package.json";
import { sh } from "../support/distribution.ts";
import { sandbox } from "../support/e2e.ts";
import { NEWEST_PI } from "../support/pi.ts";
import { scratchDir } from "../support/scratch.ts";

const { tarball } = inject("published");

async function unpack() {
  const dir = scratchDir();
  await sh(dir, "tar", "-xzf", tarball, "--strip-components=1");
  return dir;
}

function tokensOf(path, ...types) {
  const found = [];
  marked.walkTokens(marked.lexer(readFileSync(path, "utf8")), (token) => {
    if (types.includes(token.type)) found.push(token);
  });
  return found;
}

/** As GitHub makes them. */
const anchorsOf = (path) =>
  tokensOf(path, "heading").map(({ text }) =>
    text
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, "")
      .replaceAll(" ", "-"),
  );

test("no link in the packed docs dangles", async () => {
  const dir = await unpack();
  const pages = readdirSync(dir, { recursive: true }).filter((name) => name.endsWith(".md"));
  const links = pages.flatMap((page) =>
    tokensOf(join(dir, page), "link", "image").map(({ href }) => [page, href]),
  );
  const dangling = links.filter(([page, href]) => {
    if (/^[a-z]+:/.test(href)) return false;
    const [file, anchor] = href.split("#");
    const target = file ? join(dir, dirname(page), file) : join(dir, page);
    return !existsSync(target) || (anchor && target.endsWith(".md") && !anchorsOf(target).includes(anchor));
  });
  expect(links.length).toBeGreaterThan(20);
  expect(dangling).toEqual([]);
});

test("all that the manifest names is packed", async () => {
  const dir = await unpack();
  const { exports, bin, pi } = manifest;
  const paths = [...Object.values(exports), bin, pi.extensions].flatMap((entry) =>
    typeof entry === "string" ? entry : Object.values(entry),
  );
  expect(paths.filter((path) => !existsSync(join(dir, path)))).toEqual([]);
});

test("each dependency is bundled, and comes with its licence", async () => {
  const dir = await unpack();
  for (const name of [...Object.keys(manifest.dependencies), "@opentelemetry/api"])
    expect(readFileSync(join(dir, "dist/licenses", name, "LICENSE"), "utf8")).toMatch(
      /Apache License|Copyright/,
    );
});

test("a global install serves as the command and as Pi's package, as in the example workflow", async () => {
  const box = await sandbox(NEWEST_PI, { bare: true });
  await sh(box.root, "npm", "install", "--global", "--prefix", box.root, tarball);
  await box.run(["install", join(box.root, "lib/node_modules/pi-turn-budget")]);

  const job = ["run", "--model-calls", "0", "--", process.execPath, box.pi.cli, "-p", "task"];
  const { child, exited } = box.node([join(box.root, "bin/pi-turn-budget"), ...job]);
  child.stdin.end();

  expect((await exited).code).toBe(124);
  expect(box.model.requests).toEqual([]);
});
