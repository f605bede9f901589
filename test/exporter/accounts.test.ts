import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { accountOf } from "../../exporters/otel/transport/account.ts";
import { answering, decodeSpans } from "../support/collector.ts";
import { collector } from "../support/e2e.ts";
import { afterOutage, DOWN, pipelineTo, TRACES_ONLY } from "./start-pipeline.ts";

const key = (name) => ({ OTEL_EXPORTER_OTLP_HEADERS: `x-api-key=${name}` });
const spansUnder = (otlp, name) =>
  otlp.posts
    .filter(({ headers }) => headers["x-api-key"] === name)
    .flatMap(({ decoded }) => decodeSpans(decoded)).length;
const refusing = (name, status) => (post, response) =>
  post.headers["x-api-key"] === name && answering(status)(post, response);

test("a backlog waits for its own key, and is counted and announced meanwhile", async () => {
  const { otlp, later } = await afterOutage(2, key("a"));
  const other = later(key("b"));
  await other.request();
  expect(other.status()).toMatchObject({ sent: 1, waiting: 0, stranded: 2 });
  expect(other.warnings).toEqual([expect.stringMatching(/holds 2 spans .*\/budget-export resend/)]);

  await later({ OTEL_EXPORTER_OTLP_HEADERS: " X-API-Key = a" }, { project: "/elsewhere" }).flush();
  expect([spansUnder(otlp, "a"), spansUnder(otlp, "b")]).toEqual([2, 1]);
});

test("a login in the URL is a key too", async () => {
  const otlp = await collector({ misbehave: DOWN });
  const first = pipelineTo(otlp.url.replace("//", "//a:1@"), TRACES_ONLY);
  await first.request();
  otlp.misbehave = undefined;
  await pipelineTo(otlp.url.replace("//", "//b:2@"), TRACES_ONLY, first.dir).flush();
  expect(otlp.spans).toEqual([]);
});

test("a client certificate of the same name in another folder is another key", () => {
  const [target] = pipelineTo("https://localhost:4318", {
    OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE: "client.pem",
    OTEL_EXPORTER_OTLP_CLIENT_KEY: "client.key",
  }).config.targets;
  const cwd = vi.spyOn(process, "cwd");
  onTestFinished(() => cwd.mockRestore());
  const accounts = ["/a", "/a", "/b"].map((folder) => {
    cwd.mockReturnValue(folder);
    return accountOf(target, folder).stamp("salt").account;
  });
  expect(accounts.map((account) => account === accounts[0])).toEqual([true, true, false]);
});

test.for([401, 403])(
  "once its key got %i, it follows the new key of its own project alone",
  async (status) => {
    const { otlp, later } = await afterOutage(3, { ...key("old"), OTEL_BSP_MAX_EXPORT_BATCH_SIZE: "1" });
    otlp.misbehave = refusing("old", status);
    await later().flush();
    await later(key("theirs"), { project: "/elsewhere" }).flush();
    await later({ ...key("new"), OTEL_EXPORTER_OTLP_ENDPOINT: `${otlp.url}/other` }).flush();
    expect(otlp.spans).toEqual([]);

    const renewed = later(key("new"));
    await renewed.flush();
    expect([spansUnder(otlp, "new"), renewed.warnings]).toEqual([3, []]);
  },
);

test("a refusal of another key frees nothing", async () => {
  const { otlp, later } = await afterOutage(1, key("a"));
  otlp.misbehave = refusing("b", 401);
  await later(key("b")).request();
  await later(key("b")).pipeline.drain(10_000, { anyAccount: true });
  const third = later(key("c"));
  await third.flush();
  expect(third.status()).toMatchObject({ sent: 1, stranded: 1 });
});

test("what a wrong URL left, traces and metrics, is sent to the right one when asked", async () => {
  const otlp = await collector({
    misbehave: (post, response) => post.path.startsWith("/typo") && DOWN(post, response),
  });
  const wrong = pipelineTo(`${otlp.url}/typo`, { OTEL_BSP_SCHEDULE_DELAY: "600000" });
  await wrong.request();
  const { pipeline } = pipelineTo(otlp.url, {}, wrong.dir);
  expect(await pipeline.drain(10_000)).toEqual({ waiting: 0, stranded: 2 });
  expect(await pipeline.drain(10_000, { anyAccount: true })).toEqual({ waiting: 0, stranded: 0 });
  expect([otlp.spans.length, otlp.total("pi.turn_budget.requests")]).toEqual([1, 1]);
});

test("a running process's new batch is no one else's backlog", async () => {
  const otlp = await collector();
  const busy = pipelineTo(otlp.url, { ...TRACES_ONLY, ...key("a") });
  busy.record();
  const other = pipelineTo(otlp.url, { ...TRACES_ONLY, ...key("b") }, busy.dir);
  await other.flush();
  await other.pipeline.drain(10_000, { anyAccount: true });
  expect([otlp.spans, other.warnings]).toEqual([[], []]);
});

test("the outbox holds neither a key nor the same hash of it twice", async () => {
  const { otlp, dir, later } = await afterOutage(1, key("secret"));
  otlp.misbehave = DOWN;
  await later().request();
  const names = readdirSync(dir);
  expect(names.map((name) => name + readFileSync(join(dir, name))).join()).not.toContain("secret");
  expect(new Set(names.map((name) => name.split("-").at(-2))).size).toBe(2);
});
