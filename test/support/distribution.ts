// This checkout as users get it: a git URL and a packed tarball.
import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { type Env, ROOT, type Sandbox } from "./pi.ts";
import { listenOnLoopback } from "./servers.ts";

export async function sh(cwd: string, command: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(command, args, { cwd })).stdout;
}

/** Copies what a clone would hold, with the changes that are not committed yet. */
export async function copySource(source: string): Promise<void> {
  const files = (await sh(ROOT, "git", "ls-files", "--cached", "--others", "--exclude-standard"))
    .trim()
    .split("\n");
  for (const file of files) if (existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(source, file));
}

export async function publish() {
  const dir = mkdtempSync(join(tmpdir(), "pi-turn-budget-"));
  const source = join(dir, "source");
  await copySource(source);
  await sh(source, "git", "init", "-q");
  await sh(source, "git", "add", "-A");
  await sh(
    source,
    "git",
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.com",
    "commit",
    "-qm",
    "snapshot",
  );
  await sh(dir, "git", "clone", "-q", "--bare", source, "test/pi-turn-budget.git");
  await sh(join(dir, "test/pi-turn-budget.git"), "git", "update-server-info");

  // Git's plain HTTP protocol needs only the files.
  const server = await listenOnLoopback(
    createServer((request, response) => {
      const file = join(dir, new URL(request.url ?? "", "http://localhost").pathname);
      if (existsSync(file)) response.end(readFileSync(file));
      else response.writeHead(404).end();
    }),
  );
  const packed = await sh(ROOT, "npm", "pack", "--silent", "--pack-destination", dir);

  return {
    gitUrl: `${server.url}/test/pi-turn-budget.git`,
    tarball: join(dir, packed.trim()),
    async close() {
      await server.close();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

type Published = Pick<Awaited<ReturnType<typeof publish>>, "gitUrl" | "tarball">;

/** What to give `pi install` for each form, as the docs say. */
export const INSTALL_FORMS: Record<string, (published: Published, box: Sandbox) => Promise<string>> = {
  git: async ({ gitUrl }) => `git:${gitUrl}`,
  folder: async () => ROOT,
  async tarball({ tarball }, box) {
    if (box.pi.version !== "0.73.1") return `npm:pi-turn-budget@file:${tarball}`;
    await sh(box.root, "npm", "install", "--prefix", box.root, tarball);
    return join(box.root, "node_modules/pi-turn-budget");
  },
};

/** Runs `pi install` with the machine's own npm settings and cache. */
export function install(box: Sandbox, source: string, env: Env = process.env) {
  return box.run(["install", source], { ...env, PI_CODING_AGENT_DIR: box.agentDir, PI_OFFLINE: undefined });
}
