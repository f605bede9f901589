import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { ROOT } from "../support/pi.ts";
import { locate, run } from "./support/programs.ts";
import { GRAFANA_DIR, shipped } from "./support/shipped.ts";

interface Service {
  image: string;
  ports: { host_ip: string; published: string }[];
  volumes?: { type: string; source: string; target: string }[];
}

function services(example: string, ...files: string[]): Record<string, Service> {
  const args = [...files.flatMap((file) => ["--file", file]), "config", "--format", "json"];
  return JSON.parse(run("docker-compose", args, join(ROOT, "examples", example))).services;
}

test("the alerts' own tests pass", () => {
  expect(run("promtool", ["test", "rules", "alerts.test.yaml"], GRAFANA_DIR)).toContain("SUCCESS");
});

test.each([
  { example: "jaeger", files: ["compose.yaml"] },
  { example: "grafana", files: ["compose.yaml"] },
  { example: "grafana", files: ["compose.yaml", "fleet/compose.yaml"] },
])("$example with $files is valid and pinned, on loopback, and its mounts exist", ({ example, files }) => {
  const all = Object.values(services(example, ...files));
  const ports = all.flatMap((service) => service.ports);
  const mounts = all.flatMap(({ volumes = [] }) => volumes.filter(({ type }) => type === "bind"));

  for (const { image } of all) expect(image).toMatch(/:v?\d+\.\d+\.\d+$/);
  expect(ports.filter((port) => port.host_ip !== "127.0.0.1")).toEqual([]);
  for (const otlp of ["4317", "4318"])
    expect(ports.filter(({ published }) => published === otlp)).toHaveLength(1);
  expect(mounts.filter(({ source }) => !existsSync(source))).toEqual([]);
});

test("the rules and the dashboard are mounted where Prometheus and Grafana are told to look", () => {
  const targets = services("grafana", "compose.yaml").lgtm.volumes?.map(({ target }) => target);
  expect(targets).toEqual(
    expect.arrayContaining([
      ...parse(shipped("prometheus.yaml")).rule_files.map((name: string) => `/otel-lgtm/${name}`),
      `${parse(shipped("provisioning.yaml")).providers[0].options.path}/dashboard.json`,
    ]),
  );
});

test("the fleet's image is of the release that these tests run", () => {
  const release = services("grafana", "compose.yaml", "fleet/compose.yaml").collector.image.split(":")[1];
  const pins = readFileSync(new URL("tools/collector/go.mod", import.meta.url), "utf8");
  expect(pins).toContain(`go.opentelemetry.io/collector/otelcol v${release}\n`);
});

test("the rules, alerts and dashboard are in the tarball", () => {
  const packed = execFileSync("npm", ["pack", "--dry-run", "--ignore-scripts", "--json"], { cwd: ROOT });
  const wanted = [
    "rules.yaml",
    "alerts.yaml",
    "runbook.md",
    "dashboard.json",
    "compose.yaml",
    "fleet/collector.yaml",
  ];
  expect(JSON.parse(packed.toString())[0].files.map(({ path }) => path)).toEqual(
    expect.arrayContaining(wanted.map((name) => `examples/grafana/${name}`)),
  );
});

test("the CI job's workflow passes actionlint, and its commands shellcheck", () => {
  const args = [`-shellcheck=${locate("shellcheck")}`, "examples/ci-job/workflow.yaml"];
  expect(run("actionlint", args, ROOT)).toBe("");
});
