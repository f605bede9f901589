// Real Pi, this package and a scripted model: one request completes, one expires, and one wraps up with an answer.
import { startCollector } from "../../test/support/collector.ts";
import { bash } from "../../test/support/model.ts";
import { createSandbox, NEWEST_PI } from "../../test/support/pi.ts";
import { waterfall } from "./waterfall.ts";

const endpoint = process.env.OTEL_EXPORTER_OTLP_ENDPOINT;
const collector = endpoint ? undefined : await startCollector();
const exportSettings = Object.entries(process.env).filter(([name]) =>
  /^OTEL_|^(HTTPS|NO)_PROXY$/i.test(name),
);

const box = await createSandbox(NEWEST_PI, {
  env: collector ? { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url } : Object.fromEntries(exportSettings),
  script: [
    { ...bash("sleep 0.3"), delayMs: 300 },
    { text: "The linter is happy.", delayMs: 200 },
    { ...bash("sleep 0.2"), delayMs: 300 },
    { ...bash("sleep 60"), text: "The unit tests pass. Now the slow ones.", delayMs: 400 },
    { ...bash("sleep 0.2"), delayMs: 300 },
    { ...bash("sleep 60"), delayMs: 400 },
    { text: "Done: the unit tests pass. Not done: the slow tests. Next: run those alone.", delayMs: 400 },
  ],
});

async function run(flags: string, prompt: string, correlationId: string): Promise<string> {
  console.log(`$ pi ${flags} -p "${prompt}"`);
  const { code, stdout, stderr } = await box.run([...flags.split(" "), "-p", prompt], {
    PI_TURN_BUDGET_CORRELATION_ID: correlationId,
  });
  console.log(`${stdout}${stderr}[exit ${code}]\n`);
  return stderr;
}

try {
  console.log(`Pi ${NEWEST_PI.version}, against a scripted model\n`);
  const stderr = [
    await run("--budget 30s", "Run the linter", "demo-1"),
    await run("--budget 3s", "Run all the tests", "demo-2"),
    await run("--budget 5s --wrap-up 80%", "Run all the tests", "demo-3"),
  ].join("");
  if (collector) {
    console.log("As received over OTLP:");
    for (const request of collector.requestSpans()) console.log(`\n${waterfall(request, collector.spans)}`);
  } else if (stderr.includes("Budget export:")) {
    console.log(
      "The export failed, as said above. The demo keeps no outbox, so run it again once that is fixed.",
    );
    process.exitCode = 1;
  } else {
    console.log("The three traces went to OTEL_EXPORTER_OTLP_ENDPOINT.");
  }
} finally {
  await Promise.all([box.close(), collector?.close()]);
}
