// Runs real Pi, offline, in a scratch folder, against a scripted model.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Script, startModel } from "./model.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url)).replace(/[/\\]$/, "");

const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
const nodeIsNew = major > 22 || (major === 22 && minor >= 19);

export const PIS = [
  { version: "0.73.1", module: "@mariozechner/pi-coding-agent", runsHere: true },
  { version: "0.84.2", module: "pi-0.84", runsHere: nodeIsNew },
  { version: "1.12.0", module: "@earendil-works/pi-coding-agent", runsHere: nodeIsNew },
].map((pi) => {
  const dir = join(ROOT, "node_modules", pi.module);
  const { bin } = JSON.parse(readFileSync(join(dir, "package.json"), "utf8"));
  return { ...pi, cli: join(dir, bin.pi), sdk: join(dir, "dist/index.js") };
});

export type Pi = (typeof PIS)[number];

export const NEWEST_PI = PIS.findLast(({ runsHere }) => runsHere) as Pi;

export type Env = Record<string, string | undefined>;

export interface SandboxOptions {
  script?: Script;
  /** The model's API, by default OpenAI's. */
  wire?: "openai" | "anthropic";
  env?: Env;
  /** A folder that exists, to run in instead of a scratch one. */
  project?: string;
  /** Leaves this checkout uninstalled. */
  bare?: boolean;
  /** Merged into Pi's `settings.json`. */
  settings?: object;
  /** Sources of other extensions, which load before or after this package. */
  before?: string[];
  after?: string[];
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
  /** `Date.now()` at exit. */
  at: number;
}

export interface Running {
  child: ChildProcessWithoutNullStreams;
  exited: Promise<Exit>;
}

export type Sandbox = Awaited<ReturnType<typeof createSandbox>>;

export function readJsonLines(text: string) {
  return text
    .split("\n")
    .filter((line) => line.startsWith("{"))
    .map((line) => JSON.parse(line));
}

/** The model "scripted" costs $1 per thousand tokens, and "unpriced" has no price. */
export async function createSandbox(pi: Pi, options: SandboxOptions = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "pi-turn-budget-")));
  const agentDir = join(root, "agent");
  const cwd = options.project ?? join(root, "project");
  const model = await startModel(options.script);
  const running = new Set<Running>();

  function write(path: string, content: string | object): string {
    const file = join(root, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content));
    return file;
  }

  function asPackage(source: string, name: string): string {
    write(`${name}/index.js`, source);
    return dirname(write(`${name}/package.json`, { name, type: "module", pi: { extensions: ["index.js"] } }));
  }

  mkdirSync(cwd, { recursive: true });
  const cost = { input: 1000, output: 1000, cacheRead: 0, cacheWrite: 0 };
  const models = [{ id: "scripted", cost }, { id: "unpriced" }];
  const openAi = { baseUrl: `${model.url}/v1`, api: "openai-completions" };
  const wire = options.wire === "anthropic" ? { baseUrl: model.url, api: "anthropic-messages" } : openAi;
  write("agent/models.json", { providers: { local: { ...wire, apiKey: "scripted-key", models } } });
  write("agent/settings.json", {
    defaultProvider: "local",
    defaultModel: "scripted",
    quietStartup: true,
    retry: { baseDelayMs: 50 },
    packages: [
      ...(options.before ?? []).map((source, index) => asPackage(source, `before-${index}`)),
      ...(options.bare ? [] : [ROOT]),
      ...(options.after ?? []).map((source, index) => asPackage(source, `after-${index}`)),
    ],
    ...options.settings,
  });

  const env: Env = {
    PATH: process.env.PATH,
    HOME: root,
    PI_CODING_AGENT_DIR: agentDir,
    PI_OFFLINE: "1",
    PI_TELEMETRY: "0",
    ...options.env,
  };

  /** Runs Node with these arguments in the project, with stdin left open. */
  function node(args: string[], extraEnv: Env = {}): Running {
    const child = spawn(process.execPath, args, { cwd, env: { ...env, ...extraEnv } });
    const output = { stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"] as const) {
      child[stream].setEncoding("utf8").on("data", (text) => {
        output[stream] += text;
      });
    }
    const exited = new Promise<Exit>((resolve) =>
      child.on("close", (code, signal) => {
        running.delete(started);
        resolve({ code, signal, ...output, at: Date.now() });
      }),
    );
    const started = { child, exited };
    running.add(started);
    return started;
  }

  function start(args: string[], extraEnv?: Env): Running {
    const started = node([pi.cli, ...args], extraEnv);
    started.child.stdin.end();
    return started;
  }

  function sessionFiles(): string[] {
    return readdirSync(agentDir, { recursive: true, encoding: "utf8" })
      .filter((path) => path.startsWith("sessions") && path.endsWith(".jsonl"))
      .map((path) => join(agentDir, path))
      .sort();
  }

  return {
    pi,
    root,
    agentDir,
    cwd,
    env,
    model,
    write,
    node,
    start,
    /** Runs Pi with these arguments to its end. */
    run: (args: string[], extraEnv?: Env) => start(args, extraEnv).exited,
    sessionFiles,
    /** The entries of every session that Pi has saved. */
    entries: () => sessionFiles().flatMap((file) => readJsonLines(readFileSync(file, "utf8"))),
    async close() {
      for (const { child } of running) child.kill("SIGKILL");
      await Promise.all([...running].map(({ exited }) => exited));
      await model.close();
      rmSync(root, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}
