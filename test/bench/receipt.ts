// What the receipts of a long session add to each frame of the TUI, in Pi's own components.
import { pathToFileURL } from "node:url";
import { initTheme, SessionManager } from "@earendil-works/pi-coding-agent";
import { Container } from "@earendil-works/pi-tui";
import { ARMED, RECEIPT_TYPE } from "../../src/contract/events.ts";
import { STEPS_TYPE, showReceipts } from "../../src/pi/receipts.ts";
import { StepLog } from "../../src/store/step-log.ts";
import { NEWEST_PI } from "../support/pi.ts";
import { openRequest } from "../support/requests.ts";
import { median, ms, report } from "./measure.ts";

const RECEIPTS = 1000;
const FRAMES = 300;

function timed(action) {
  const start = performance.now();
  action();
  return performance.now() - start;
}

/** Plays a request of `calls` commands into the session, and gives the time that its receipt took to make. */
function addRequest(sessionManager, calls) {
  const { request, clock, summary } = openRequest({ budgetMs: 1e9 });
  const log = new StepLog();
  request.subscribe({ onRecord: (record) => log.hear(record) });
  sessionManager.appendCustomEntry(RECEIPT_TYPE, { eventType: ARMED });
  for (let call = 0; call < calls; call++) {
    const toolCall = {
      type: "toolCall",
      id: `call_${call}`,
      name: "bash",
      arguments: { command: "npm test" },
    };
    sessionManager.appendMessage({ role: "assistant", stopReason: "toolUse", content: [toolCall] });
    const step = request.start({ kind: "tool", name: "bash", callId: toolCall.id });
    clock.advance(100 + call);
    request.end(step);
  }
  request.settle("completed");
  return timed(() => sessionManager.appendCustomEntry(STEPS_TYPE, log.sumUp(request, summary()).receipt));
}

export async function receipts() {
  const components = new URL("modes/interactive/components/", pathToFileURL(NEWEST_PI.sdk));
  const { CustomEntryComponent } = await import(new URL("custom-entry.js", components).href);
  initTheme("dark");
  const sessionManager = SessionManager.inMemory();
  for (let count = 1; count < RECEIPTS; count++) addRequest(sessionManager, 8);
  report("Making the receipt of 3,000 steps", ms(addRequest(sessionManager, 3000)));

  let [start, renderer] = [];
  showReceipts({
    on: (_event, handler) => (start = handler),
    registerEntryRenderer: (_type, given) => (renderer = given),
  });
  await start({}, { mode: "tui", cwd: "/", sessionManager });
  const transcript = new Container();
  for (const entry of sessionManager.getEntries())
    if (entry.customType === STEPS_TYPE) transcript.addChild(new CustomEntryComponent(entry, renderer));

  for (const expanded of [false, true]) {
    for (const child of transcript.children) child.setExpanded(expanded);
    const [first, ...later] = Array.from({ length: FRAMES }, () => timed(() => transcript.render(120)));
    const figure = `${RECEIPTS} receipts, ${expanded ? "open" : "closed"}`;
    report(`A frame of ${figure}`, ms(median(later)), "< 1 ms");
    report(`The first frame of ${figure}`, ms(first));
  }
}
