import { writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { generate } from "selfsigned";
import { expect, onTestFinished, test, vi } from "vitest";
import { proxyFor } from "../../exporters/otel/transport/connect.ts";
import { collector } from "../support/e2e.ts";
import { scratchDir } from "../support/scratch.ts";
import { listenOnLoopback } from "../support/servers.ts";
import { grpcCollector } from "./grpc-collector.ts";
import { KEPT, pipelineTo, SENT, TRACES_ONLY } from "./start-pipeline.ts";

/** A name that only the tests' proxy is ever asked for. */
const REMOTE = "collector.test:4318";

async function certificate() {
  const altNames = [
    { type: 7, ip: "127.0.0.1" },
    { type: 2, value: "collector.test" },
  ];
  const { cert, private: key } = await generate([{ name: "commonName", value: "test" }], {
    keyType: "ec",
    algorithm: "sha256",
    extensions: [{ name: "subjectAltName", altNames }],
  });
  const dir = scratchDir();
  const [certFile, keyFile] = [join(dir, "cert.pem"), join(dir, "key.pem")];
  writeFileSync(certFile, cert);
  writeFileSync(keyFile, key);
  return {
    tls: { cert, key, ca: cert },
    trust: { OTEL_EXPORTER_OTLP_CERTIFICATE: certFile },
    identity: { OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE: certFile, OTEL_EXPORTER_OTLP_CLIENT_KEY: keyFile },
  };
}

/** Takes every request and tunnel to the one collector. */
async function proxyTo({ port }, greeting = "HTTP/1.1 200 OK\r\n\r\n") {
  const [asked, clients] = [[], []];
  const note = ({ method, url, headers }) => asked.push(`${method} ${url} ${headers["proxy-authorization"]}`);
  const server = createServer((incoming, response) => {
    note(incoming);
    const onward = { host: "127.0.0.1", port, method: "POST", path: new URL(incoming.url).pathname };
    incoming.pipe(
      request({ ...onward, headers: incoming.headers }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode)),
      ),
    );
  }).on("connect", (incoming, client) => {
    note(incoming);
    clients.push(client.on("error", () => {}));
    if (!greeting.includes("200")) return client.resume().write(greeting);
    client.write(greeting);
    client.pipe(connect(port, "127.0.0.1").on("error", () => {})).pipe(client);
  });
  const proxy = await listenOnLoopback(server);
  onTestFinished(() => {
    for (const client of clients) client.destroy();
    return proxy.close();
  });
  return { url: proxy.url.replace("//", "//me:pw@"), asked, clients };
}

async function outcome(url, env, withinMs) {
  const exporter = pipelineTo(url, { ...TRACES_ONLY, ...env });
  await exporter.request(5, withinMs);
  return [exporter.counts(), ...exporter.warnings].join(" ");
}

test("a private authority must be named, and readable", async () => {
  const { tls, trust } = await certificate();
  const otlp = await collector({ tls });
  expect(await outcome(otlp.url, {})).toMatch(/1 waiting.* TLS to .*SELF_SIGNED/);
  expect(await outcome(otlp.url, { ...trust, OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE: "missing.pem" })).toMatch(
    /1 waiting.* OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE names a file that cannot be read/,
  );
  expect(await outcome(otlp.url, trust)).toBe(SENT);
});

test("a client certificate is presented", async () => {
  const { tls, trust, identity } = await certificate();
  const otlp = await collector({ tls: { ...tls, requestCert: true } });
  expect(await outcome(otlp.url, trust, 1000)).toContain(KEPT);
  expect(await outcome(otlp.url, { ...trust, ...identity })).toBe(SENT);
});

test.for([
  ["http", "http/protobuf", `POST http://${REMOTE}/v1/traces`],
  ["https", "http/protobuf", `CONNECT ${REMOTE}`],
  ["http", "grpc", `CONNECT ${REMOTE}`],
  ["https", "grpc", `CONNECT ${REMOTE}`],
])("%s:// with %s goes through its proxy", async ([scheme, protocol, asked]) => {
  const { tls, trust } = await certificate();
  const otlp = await (protocol === "grpc" ? grpcCollector : collector)(scheme === "https" ? { tls } : {});
  const proxy = await proxyTo(otlp);
  const env = { ...trust, OTEL_EXPORTER_OTLP_PROTOCOL: protocol, [`${scheme}_proxy`]: proxy.url };
  expect(await outcome(`${scheme}://${REMOTE}`, env)).toBe(SENT);
  expect([proxy.asked, otlp.spans.length]).toEqual([[`${asked} Basic ${btoa("me:pw")}`], 1]);
});

test("NO_PROXY's hosts and this machine are reached directly", () => {
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv("http_proxy", "http://proxy.test:3128");
  vi.stubEnv("no_proxy", "other,.inside.test");
  const hosts = ["outside.test", "a.inside.test", "localhost", "127.0.0.1", "[::1]"];
  expect(hosts.filter((host) => proxyFor(new URL(`http://${host}:4318`)))).toEqual(["outside.test"]);
});

test("a proxy that refuses or hangs costs no data, and its socket is closed", async () => {
  const [refusing, hanging] = [await proxyTo({}, "HTTP/1.1 407 No\r\n\r\n"), await proxyTo({}, "")];
  expect(await outcome(`https://${REMOTE}`, { HTTPS_PROXY: refusing.url })).toMatch(
    /1 waiting.* proxy did not connect .*407/,
  );
  expect(await outcome(`https://${REMOTE}`, { HTTPS_PROXY: hanging.url }, 1000)).toMatch(
    /1 waiting.* in time/,
  );
  await expect.poll(() => hanging.clients[0].readableEnded).toBe(true);
});

test("a proxy that is down, or is not HTTP, is named as the cause", async () => {
  const down = await collector();
  await down.close();
  expect(await outcome(`http://${REMOTE}`, { HTTP_PROXY: down.url })).toMatch(
    /proxy did not connect .*ECONNREFUSED/,
  );
  expect(await outcome(`https://${REMOTE}`, { ALL_PROXY: down.url.replace("http", "socks5") })).toMatch(
    /not an HTTP one.*ALL_PROXY/,
  );
});
