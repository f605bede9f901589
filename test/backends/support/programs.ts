// Runs the programs that `.ci/install-backends` installs.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { vi } from "vitest";
import { ROOT } from "../../support/pi.ts";
import { listenOnLoopback } from "../../support/servers.ts";

export function locate(program: string): string {
  const path = join(ROOT, ".cache/bin", program);
  if (!existsSync(path)) throw new Error(`${program} is missing. Run .ci/install-backends.`);
  return path;
}

/** Gives the output, or throws with it. */
export function run(program: string, args: string[], cwd: string): string {
  return execFileSync(locate(program), args, { cwd, encoding: "utf8", stdio: "pipe" });
}

/** A loopback `host:port` that was free a moment ago. */
export async function freeAddress(): Promise<string> {
  const placeholder = await listenOnLoopback(createServer());
  await placeholder.close();
  return `127.0.0.1:${placeholder.port}`;
}

interface ServerOptions {
  args: string[];
  /** Written to its scratch folder. */
  files?: Record<string, string>;
  env?: Record<string, string>;
  ready(): Promise<unknown>;
}

export async function serve(program: string, { args, files = {}, env = {}, ready }: ServerOptions) {
  const cwd = mkdtempSync(join(tmpdir(), `${program}-`));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  const child = spawn(locate(program), args, { cwd, env, stdio: ["ignore", "ignore", "pipe"] });
  const closed = once(child, "close");
  let log = "";
  child.stderr.on("data", (text) => {
    log += text;
  });

  async function stop(signal: NodeJS.Signals): Promise<void> {
    child.kill(signal);
    await closed;
    rmSync(cwd, { recursive: true, force: true });
  }

  try {
    await vi.waitFor(ready, { timeout: 60_000, interval: 100 });
  } catch (cause) {
    await stop("SIGKILL");
    throw new Error(`${program} did not start:\n${log}`, { cause });
  }
  return { stop, close: () => stop("SIGKILL"), log: () => log };
}

export async function fetchOk(url: string, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, init);
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${await response.text()}`);
  return response;
}
