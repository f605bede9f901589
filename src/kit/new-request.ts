import { Request, type RequestOptions } from "../core/request.ts";
import { labelOf } from "../core/scope.ts";
import { CORRELATION_VARIABLE } from "../settings/table.ts";
import { inheritedEnv } from "../support/env.ts";
import type { Inheritance } from "./environment.ts";
import { surroundings } from "./place.ts";
import { systemRuntime } from "./system-runtime.ts";

/** A request of this process, inside `around`. It is not armed yet. */
export function newRequest(
  options: RequestOptions,
  { scope: parent, stepId, callerTrace }: Inheritance,
): Request {
  return new Request(
    {
      ...options,
      parent,
      parentStepId: stepId,
      callerTrace,
      correlationId:
        options.correlationId ?? labelOf(parent, "correlationId") ?? inheritedEnv(CORRELATION_VARIABLE),
      tracing: options.tracing ?? labelOf(parent, "tracing") ?? surroundings.tracing,
    },
    systemRuntime,
  );
}
