// Node's compile cache is filled before a file runs, so each function is still compiled at its first call.
// These bundles are stored in that cache's folder after they have run, with the functions that they used.
import { readFileSync, writeFileSync } from "node:fs";
import Module from "node:module";
import { basename, join } from "node:path";
import { Script } from "node:vm";
import { crc32 } from "node:zlib";
import { atProcess } from "../support/at-process.ts";
import { attempt } from "../support/attempt.ts";
import type { EXTENSIONS } from "./extensions.ts";

/** Storing takes milliseconds, so only this share of runs adds what the first did not use. */
const SHARE_THAT_ADDS = 1 / 16;

/** Before the bytecode. V8 checks neither that nor the source, but for their lengths. */
const CHECKSUM_BYTES = 4;

const bundles = new Map<string, unknown>();

function compile(filename: string): Script {
  const bytes = readFileSync(filename);
  const source = `(function (module, require, __filename) {${bytes}\n})`;
  // Pi's CLI turns the cache on, from Node 22.
  const dir = (Module as { getCompileCacheDir?(): string | undefined }).getCompileCacheDir?.();
  if (!dir) return new Script(source, { filename });

  const path = join(dir, `pi-turn-budget-${crc32(filename)}`);
  const checksumOf = (bytecode: Buffer) => Buffer.from(Uint32Array.of(crc32(bytecode, crc32(bytes))).buffer);
  const stored = attempt(() => readFileSync(path)) ?? Buffer.of();
  const bytecode = stored.subarray(CHECKSUM_BYTES);
  const isSound = stored.subarray(0, CHECKSUM_BYTES).equals(checksumOf(bytecode));
  const script = new Script(source, { filename, cachedData: isSound ? bytecode : undefined });

  const usedBytes = isSound && !script.cachedDataRejected ? bytecode.length : 0;
  if (usedBytes === 0 || Math.random() < SHARE_THAT_ADDS) {
    atProcess("exit", () => {
      const latest = script.createCachedData();
      // In a long session V8 drops what has not run of late.
      if (latest.length > usedBytes)
        writeFileSync(path, Buffer.concat([checksumOf(latest), latest]), { mode: 0o600 });
    });
  }
  return script;
}

/** The bundles' own `require`. They ask only for each other and for Node's modules. */
function requireBundle(id: string): unknown {
  if (!id.startsWith("./")) return require(id);
  if (!bundles.has(id)) {
    const [filename, module] = [join(__dirname, id), { exports: {} }];
    compile(filename).runInThisContext()(module, requireBundle, filename);
    bundles.set(id, module.exports);
  }
  return bundles.get(id);
}

export function loadExtension(entryUrl: string) {
  const bundle = requireBundle("./extensions.cjs") as { EXTENSIONS: typeof EXTENSIONS };
  return bundle.EXTENSIONS[basename(entryUrl, ".js") as keyof typeof EXTENSIONS];
}
