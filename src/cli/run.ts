// `run`: an allowance around a command.
import { wasCutShort } from "../contract/activity.ts";
import { spawnEnv } from "../kit/environment.ts";
import { whereAmI } from "../kit/place.ts";
import { systemRuntime } from "../kit/system-runtime.ts";
import { CORRELATION_VARIABLE } from "../settings/table.ts";
import { inheritedEnv } from "../support/env.ts";
import { EXIT_STOPPED } from "../support/exit-codes.ts";
import { Job } from "./job.ts";
import { startJobTrace } from "./job-trace.ts";
import { complain } from "./output.ts";
import { prepareFiles, writeFiles } from "./result-files.ts";
import { readRunOptions } from "./run-options.ts";
import { describeJob, isUnheard, UNHEARD } from "./summary.ts";
import { type Ending, exitCodeOf, supervise } from "./supervise.ts";

function findCorrelationId(): string | undefined {
  const [githubRun, gitlabJob] = [inheritedEnv("GITHUB_RUN_ID"), inheritedEnv("CI_JOB_ID")];
  return (
    inheritedEnv(CORRELATION_VARIABLE) ??
    (githubRun && `github-${githubRun}-${inheritedEnv("GITHUB_RUN_ATTEMPT") ?? 1}`) ??
    (gitlabJob && `gitlab-${gitlabJob}`)
  );
}

export async function run(args: string[]): Promise<number> {
  const options = readRunOptions(args);
  const { budgetMs, limits, wrapUpPercent } = options;
  const { scope: parent, stepId, callerTrace } = whereAmI();
  prepareFiles(options);

  const tracing = await startJobTrace(callerTrace);
  const labels = { wrapUpPercent, correlationId: findCorrelationId(), trace: tracing?.trace, callerTrace };
  const job = new Job({ name: "job", parent, budgetMs, limits, ...labels }, systemRuntime);
  const env = spawnEnv({ scope: job, stepId }, process.env);
  job.ledger.journal?.open();
  job.arm();

  const tooLate = job.check();
  const { code, cancelledBy }: Ending = tooLate ? { code: EXIT_STOPPED } : await supervise(job, env, options);
  const result = job.finish(code);
  // Before the wait for the collector, which a runner may cut short.
  const saved = writeFiles(options, result);
  if (job.signal.aborted || wasCutShort(result)) complain(describeJob(result));
  if (isUnheard(result)) complain(UNHEARD);
  await tracing?.end(result);

  // A shell leaves its loop at Ctrl-C only if the command dies of the signal.
  if (cancelledBy === "SIGINT" && result.exitCode === exitCodeOf("SIGINT"))
    process.kill(process.pid, "SIGINT");
  return result.exitCode || (saved ? 0 : 1);
}
