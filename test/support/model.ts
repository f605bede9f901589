// A model that follows a script, behind OpenAI's chat completions API and Anthropic's messages API.
import { createServer, type ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { type Listening, listenOnLoopback } from "./servers.ts";

export interface Step {
  text?: string;
  tools?: { name: string; args: object }[];
  delayMs?: number;
  /** How many pieces of text are streamed first. */
  chunks?: number;
  /** Never answers, or streams without end. */
  hang?: "silent" | "streaming";
  /** Pi retries on the text "overloaded", and compacts on "context_length_exceeded". */
  error?: string;
  /** `null` reports none. `billed` is OpenRouter's cost. */
  usage?: { input: number; output: number; billed?: number } | null;
}

export interface ModelRequest {
  body: {
    model: string;
    messages: { role: string; content: unknown }[];
    tools?: { function: { name: string } }[];
  };
  /** The whole body, to search. */
  text: string;
  /** `Date.now()` on arrival, and when the connection or the answer ended. */
  at: number;
  closedAt?: number;
}

/** A list is played in order, and "Done." follows it. */
export type Script = Step[] | ((request: ModelRequest, index: number) => Step);

export interface Model extends Listening {
  requests: ModelRequest[];
}

export const bash = (...commands: string[]): Step => ({
  tools: commands.map((command) => ({ name: "bash", args: { command } })),
});

const USUAL_USAGE: NonNullable<Step["usage"]> = { input: 100, output: 10 };

const finalText = ({ text, tools }: Step) => text ?? (tools ? undefined : "Done.");

async function streamUntilClosed(step: Step, response: ServerResponse, say: (text: string) => void) {
  for (let sent = 0; sent < (step.chunks ?? 0); sent++) say("a ");
  while (step.hang && !response.closed) {
    say(step.text ?? "more ");
    await sleep(20);
  }
}

async function playOpenAi(step: Step, response: ServerResponse, callId: string): Promise<void> {
  const send = (chunk: object) => response.write(`data: ${JSON.stringify({ id: "scripted", ...chunk })}\n\n`);
  const say = (delta: object, finish_reason?: string) =>
    send({ choices: [{ index: 0, delta, finish_reason }] });
  await streamUntilClosed(step, response, (content) => say({ content }));
  const tool_calls = step.tools?.map(({ name, args }, index) => ({
    index,
    id: `${callId}_${index}`,
    type: "function",
    function: { name, arguments: JSON.stringify(args) },
  }));
  say({ role: "assistant", content: finalText(step), tool_calls });
  say({}, tool_calls ? "tool_calls" : "stop");
  const { usage = USUAL_USAGE } = step;
  if (usage)
    send({
      choices: [],
      usage: {
        prompt_tokens: usage.input,
        completion_tokens: usage.output,
        cost: usage.billed,
        is_byok: false,
      },
    });
  response.end("data: [DONE]\n\n");
}

/** Reports the input tokens first, as Anthropic does. */
async function playAnthropic(step: Step, response: ServerResponse, callId: string): Promise<void> {
  const send = (type: string, data = {}) =>
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`);
  const say = (text: string) =>
    send("content_block_delta", { index: 0, delta: { type: "text_delta", text } });
  const { usage = USUAL_USAGE } = step;
  send("message_start", {
    message: {
      id: callId,
      model: "scripted",
      role: "assistant",
      content: [],
      usage: { input_tokens: usage?.input },
    },
  });
  send("content_block_start", { index: 0, content_block: { type: "text", text: "" } });
  await streamUntilClosed(step, response, say);
  say(finalText(step) ?? "");
  send("content_block_stop", { index: 0 });
  for (const [call, { name, args }] of (step.tools ?? []).entries()) {
    const index = call + 1;
    send("content_block_start", {
      index,
      content_block: { type: "tool_use", id: `${callId}_${call}`, name, input: {} },
    });
    send("content_block_delta", {
      index,
      delta: { type: "input_json_delta", partial_json: JSON.stringify(args) },
    });
    send("content_block_stop", { index });
  }
  send("message_delta", {
    delta: { stop_reason: step.tools ? "tool_use" : "end_turn" },
    usage: { output_tokens: usage?.output },
  });
  send("message_stop");
  response.end();
}

async function play(step: Step, response: ServerResponse, callId: string): Promise<void> {
  if (step.hang === "silent") return;
  if (step.delayMs) await sleep(step.delayMs);
  if (step.error) {
    response.writeHead(400, { "content-type": "application/json" });
    return void response.end(JSON.stringify({ error: { message: step.error } }));
  }
  response.writeHead(200, { "content-type": "text/event-stream" });
  await (response.req.url?.includes("/messages") ? playAnthropic : playOpenAi)(step, response, callId);
}

export async function startModel(script: Script = []): Promise<Model> {
  const requests: ModelRequest[] = [];
  const server = createServer(async (incoming, response) => {
    const at = Date.now();
    const body = (await json(incoming).catch(() => undefined)) as ModelRequest["body"] | undefined;
    if (!body) return;
    const request: ModelRequest = { body, text: JSON.stringify(body), at };
    const index = requests.push(request) - 1;
    response.on("close", () => {
      request.closedAt = Date.now();
    });
    await play(
      Array.isArray(script) ? (script[index] ?? {}) : script(request, index),
      response,
      `call_${index}`,
    );
  });
  return { requests, ...(await listenOnLoopback(server)) };
}
