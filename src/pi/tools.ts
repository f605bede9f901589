import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { printable } from "../support/printable.ts";

export interface TextTool<Input> {
  name: string;
  description: string;
  /** All are required, and no other is allowed. */
  properties: Record<string, { type: "string" | "number" }>;
  /** Sees the arguments as the model sent them. Throws to refuse them. */
  read(args: Record<string, unknown>): Input;
  /** Gives the lines of the result. Throws to fail the call. */
  run(input: Input, ctx: ExtensionContext): string[];
}

/** Pi shows an error's message in the terminal as it is. */
function withPrintableErrors<Result>(action: () => Result): Result {
  try {
    return action();
  } catch (error) {
    throw new Error(printable((error as Error).message));
  }
}

/** Registers a strict tool whose arguments, results and errors reach the terminal as plain text. */
export function registerTextTool<Input>(pi: ExtensionAPI, tool: TextTool<Input>): void {
  const { name, description, properties } = tool;
  const required = Object.keys(properties);

  function read(args: Record<string, unknown>): Input {
    const extra = Object.keys(args).find((key) => !required.includes(key));
    if (extra !== undefined) throw new Error(`"${extra.slice(0, 60)}" is not a parameter of ${name}.`);
    return tool.read(args);
  }

  pi.registerTool({
    name,
    label: name,
    description,
    parameters: { type: "object", properties, required, additionalProperties: false },
    // Comes before Pi's own validation, which would turn null into 0 and "0x10" into 16.
    prepareArguments(given) {
      const args = { ...(given as object) };
      withPrintableErrors(() => read(args));
      return args;
    },
    async execute(_callId, args, _signal, _onUpdate, ctx) {
      const lines = withPrintableErrors(() => tool.run(read(args), ctx));
      return { content: [{ type: "text", text: lines.map(printable).join("\n") }], details: {} };
    },
    // The name alone, since Pi's default would print some control characters of the arguments.
    renderCall: (_args, theme) => ({
      render: (width) => [theme.fg("toolTitle", theme.bold(name.slice(0, width)))],
      invalidate() {},
    }),
  });
}
