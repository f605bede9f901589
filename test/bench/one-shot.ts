// What a one-request `pi -p` pays.
import { join } from "node:path";
import { startCollector } from "../support/collector.ts";
import { ROOT } from "../support/pi.ts";
import { BARE, exportingTo, measurePrint, ms, open, pairedRounds, report } from "./measure.ts";

async function comparePrint(rounds, options) {
  const boxes = await Promise.all(Object.values(options).map(open));
  const variants = Object.keys(options).map((name, index) => [name, () => measurePrint(boxes[index])]);
  const result = await pairedRounds(rounds, Object.fromEntries(variants));
  await Promise.all(boxes.map((box) => box.close()));
  return result;
}

export async function startUp(rounds) {
  const otlp = await startCollector();
  const empty = (count) => ({ ...BARE, after: Array(count).fill("export default () => {};") });
  const { of, added } = await comparePrint(rounds, {
    bare: BARE,
    empty: empty(1),
    fourEmpty: empty(4),
    alone: { settings: { packages: [{ source: ROOT, extensions: ["dist/turn-budget.js"] }] } },
    off: {},
    on: exportingTo(otlp),
    baseline: {
      ...exportingTo(otlp),
      ...BARE,
      settings: { extensions: [join(ROOT, "test/bench/baseline.js")] },
    },
  });
  await otlp.close();

  const aboveEmpty = (name, figure) => added(name, figure, "empty");
  function cost(name) {
    const cpuMs = aboveEmpty(name, "cpuMs");
    const share = ((100 * cpuMs) / of("bare", "cpuMs")).toFixed(1);
    return `${ms(cpuMs)}, ${share}%; ${aboveEmpty(name, "peakMb").toFixed(1)} MB; ${ms(aboveEmpty(name, "toModelMs"))}`;
  }
  report(
    "Bare `pi -p`: CPU, peak memory",
    `${ms(of("bare", "cpuMs"))}, ${of("bare", "peakMb").toFixed(0)} MB`,
  );
  report("One empty extension adds", ms(added("empty", "cpuMs")));
  report("Above that: CPU; peak memory; delay to the model. Four empty extensions", cost("fourEmpty"));
  report("The turn budget alone", cost("alone"));
  report("All four, export off", cost("off"), "≤ 1.2%");
  report("All four, export on", cost("on"), "≤ 5.5%; ≤ 5 MB");
  report("The baseline", cost("baseline"));
  report("Exit delay, collector healthy", ms(added("on", "toExitMs")), "≤ 30 ms");
}

export async function exitDelay(rounds) {
  const [refusing, hanging] = [await startCollector(), await startCollector({ misbehave: () => true })];
  await refusing.close();
  const { added } = await comparePrint(Math.ceil(rounds / 4), {
    bare: BARE,
    refusing: exportingTo(refusing),
    hanging: exportingTo(hanging),
  });
  await hanging.close();
  report("Exit delay, collector refusing", ms(added("refusing", "toExitMs")), "≤ 30 ms");
  report("Exit delay, collector hanging", ms(added("hanging", "toExitMs")), "≤ 2000 ms");
}
