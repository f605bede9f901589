// Opens the socket for one upload: direct or through a proxy, with or without TLS.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { connect as connectTcp, isIP, type Socket } from "node:net";
import type { ConnectionOptions } from "node:tls";
import { getProxyForUrl } from "proxy-from-env";
import type { Target } from "../target.ts";
import { percentDecode, type Setting } from "../variables.ts";

export interface Connection {
  socket: Socket;
  /** Set where the other end is a proxy that takes the request itself, with the headers that it needs. */
  proxyHeaders?: Record<string, string>;
}

/** An error whose message is ours, and so safe to show. */
export class SettingError extends Error {}

/** Its message is a status or an error code. */
export class ProxyError extends Error {}

export const PROXY_VARIABLES = "HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY";

/** A proxy would reach its own loopback, not ours. */
const LOOPBACK = /^(localhost|.+\.localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])$/;

const hostOf = ({ hostname }: URL) => hostname.replace(/^\[|\]$/g, "");
const portOf = ({ port, protocol }: URL) => Number(port) || (protocol === "https:" ? 443 : 80);

export function proxyFor(url: URL): URL | undefined {
  const proxy = !LOOPBACK.test(url.hostname) && getProxyForUrl(url.href);
  if (!proxy) return undefined;
  if (/^https?:/i.test(proxy) && URL.canParse(proxy)) return new URL(proxy);
  throw new SettingError(`The proxy is not an HTTP one. Check ${PROXY_VARIABLES}.`);
}

function loginTo({ username, password }: URL): Record<string, string> {
  const login = Buffer.from(percentDecode(`${username}:${password}`)).toString("base64");
  return username || password ? { "proxy-authorization": `Basic ${login}` } : {};
}

function readPem(setting: Setting | undefined): Buffer | undefined {
  try {
    return setting && readFileSync(setting.value);
  } catch {
    throw new SettingError(`${setting?.name} names a file that cannot be read.`);
  }
}

/**
 * Every socket is closed when `signal` fires, and none keeps the process alive. Only one that is
 * still connecting does, which `connectMs` limits.
 */
export async function connect(target: Target, signal: AbortSignal, connectMs: number): Promise<Connection> {
  async function ready(socket: Socket, event: string): Promise<Socket> {
    if (signal.aborted) socket.destroy();
    signal.addEventListener("abort", () => socket.destroy());
    // Whoever uses the socket hears of its errors. One between two users must not end the process.
    await once(socket.on("error", () => {}).unref(), event, { signal });
    return socket;
  }

  async function open(url: URL): Promise<Socket> {
    const socket = connectTcp({ host: hostOf(url), port: portOf(url), noDelay: true });
    const giveUp = () => socket.destroy(Object.assign(new Error(), { code: "ETIMEDOUT" }));
    const timer = setTimeout(giveUp, Math.min(connectMs, target.timeoutMs)).unref();
    return ready(socket, "connect").finally(() => clearTimeout(timer));
  }

  async function secure(socket: Socket, url: URL, options: () => ConnectionOptions): Promise<Socket> {
    if (url.protocol === "http:") return socket;
    const tls = await import("node:tls");
    const host = hostOf(url);
    const servername = isIP(host) ? undefined : host;
    return ready(tls.connect({ socket, host, servername, ...options() }), "secureConnect");
  }

  async function tunnel(socket: Socket, url: URL, login: Record<string, string>): Promise<void> {
    const host = `${url.hostname}:${portOf(url)}`;
    const asking = request({
      method: "CONNECT",
      path: host,
      headers: { host, ...login },
      createConnection: () => socket,
    });
    const [{ statusCode }, , head] = await once(asking.on("error", () => {}).end(), "connect", { signal });
    if (statusCode !== 200) throw new ProxyError(statusCode);
    // A gRPC server speaks first.
    if (head.length > 0) socket.unshift(head);
  }

  const url = new URL(target.url);
  const grpc = target.protocol === "grpc";

  async function reach(proxy: URL): Promise<Connection> {
    try {
      const socket = await secure(await open(proxy), proxy, () => ({}));
      // Proxies commonly allow tunnels to port 443 alone, so plain HTTP goes without one.
      if (url.protocol === "http:" && !grpc) return { socket, proxyHeaders: loginTo(proxy) };
      await tunnel(socket, url, loginTo(proxy));
      return { socket };
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      throw code ? new ProxyError(signal.aborted ? "no answer in time" : code) : error;
    }
  }

  const proxy = proxyFor(url);
  const { socket, proxyHeaders } = proxy ? await reach(proxy) : { socket: await open(url) };
  const { ca, cert, key } = target.certificates;
  const tlsOptions = () => ({
    ca: readPem(ca),
    cert: readPem(cert),
    key: readPem(key),
    ALPNProtocols: [grpc ? "h2" : "http/1.1"],
  });
  return { socket: await secure(socket, url, tlsOptions), proxyHeaders };
}
