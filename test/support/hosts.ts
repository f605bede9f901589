// The two ways in which programs drive Pi: over RPC, and through its SDK.
import { createInterface } from "node:readline";
import { type Env, readJsonLines, type Sandbox } from "./pi.ts";

/** Starts `pi --mode rpc`. */
export function rpc(box: Sandbox, args: string[] = [], env?: Env) {
  const { child, exited } = box.node([box.pi.cli, "--mode", "rpc", ...args], env);
  const messages: ReturnType<typeof readJsonLines> = [];
  const waiting = new Map<string, (response: (typeof messages)[number]) => void>();
  createInterface(child.stdout).on("line", (line) => {
    for (const message of readJsonLines(line)) {
      messages.push(message);
      if (message.type === "response") waiting.get(message.id)?.(message);
    }
  });
  const write = (message: object) => child.stdin.write(`${JSON.stringify(message)}\n`);

  /** Sends a command and gives Pi's response, which for a prompt comes when it is accepted. */
  function send(command: object): Promise<(typeof messages)[number]> {
    const id = String(waiting.size);
    write({ id, ...command });
    return new Promise((resolve) => waiting.set(id, resolve));
  }

  const uiRequests = (method: string) =>
    messages.filter((message) => message.type === "extension_ui_request" && message.method === method);

  return {
    child,
    exited,
    messages,
    write,
    send,
    uiRequests,
    prompt: (message: string, extra = {}) => send({ type: "prompt", message, ...extra }),
    notices: (): string[] => uiRequests("notify").map(({ message }) => message),
    quit() {
      child.stdin.end();
      return exited;
    },
  };
}

/** The specifier of one of the built entries, as source text. */
export const built = (entry: string) =>
  JSON.stringify(new URL(`../../dist/${entry}.js`, import.meta.url).href);

/** Runs `body` as an SDK host. It has `pi` (the SDK), `ours` (`pi-turn-budget/pi`), `kit` (`pi-turn-budget`) and `open(factories)`. */
export function sdkHost(box: Sandbox, body: string, env?: Env) {
  const script = box.write(
    "host.mjs",
    `import * as pi from ${JSON.stringify(box.pi.sdk)};
    import * as ours from ${built("pi")};
    import * as kit from ${built("index")};
    async function open(extensionFactories = [], loaderOptions = {}, sessionOptions = {}) {
      const place = { cwd: process.cwd(), agentDir: process.env.PI_CODING_AGENT_DIR };
      const resourceLoader = new pi.DefaultResourceLoader({ ...place, extensionFactories, ...loaderOptions });
      await resourceLoader.reload();
      return (await pi.createAgentSession({ ...place, resourceLoader, ...sessionOptions })).session;
    }
    ${body}`,
  );
  return box.node([script], env).exited;
}
