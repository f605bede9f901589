// Import only types and Node's modules here: a git install runs tsup through npx, outside node_modules.
import { copyFileSync, mkdirSync, readdirSync } from "node:fs";
import type { Options } from "tsup";

type Plugin = NonNullable<Options["esbuildPlugins"]>[number];

const EXTENSIONS = ["turn-budget", "otel-export", "agent-budget", "loops"];

/** The OpenTelemetry SDK, loaded once there is something to export, and the views, once someone looks. */
const LAZY_CHUNKS = {
  pipeline: "exporters/otel/pipeline.ts",
  terminal: "src/pi/terminal.ts",
};

/** Each file costs Pi's start a millisecond, so nothing is split off but what `import()` asks for. */
const lazyChunks: Plugin = {
  name: "lazy-chunks",
  setup(build) {
    const extension = build.initialOptions.outExtension?.[".js"] ?? ".js";
    build.onResolve({ filter: /^\.\/\w+\.ts$/ }, ({ kind, path }) =>
      kind === "dynamic-import" || path === "./pipeline.ts"
        ? { path: path.replace(/\.ts$/, extension), external: true }
        : undefined,
    );
  },
};

/** Importing a built-in reads all its exports, and `http` then loads undici: 20 ms. `require` reads none. */
const requiredBuiltins: Plugin = {
  name: "required-builtins",
  setup(build) {
    build.onResolve({ filter: /^(node:)?(http|http2|net|tls|zlib)$/ }, ({ path, namespace }) =>
      namespace === "builtin" ? { path, external: true } : { path, namespace: "builtin", sideEffects: false },
    );
    build.onLoad({ filter: /./, namespace: "builtin" }, ({ path }) => ({
      contents: `module.exports = require(${JSON.stringify(path)})`,
    }));
  },
};

/** A package's code is shipped with its licence, and the build fails if it has none. */
const licences: Plugin = {
  name: "licences",
  setup(build) {
    const copied = new Set<string>();
    build.onLoad({ filter: /node_modules/ }, ({ path }) => {
      const [, dir = "", name = ""] = /^(.*node_modules.((?:@[\w.-]+.)?[\w.-]+))/.exec(path) ?? [];
      // This package may itself be built inside a node_modules folder.
      if (copied.has(dir) || process.cwd().startsWith(dir)) return undefined;
      copied.add(dir);
      const file = readdirSync(dir).find((file) => /^licen[cs]e/i.test(file)) ?? "LICENSE";
      mkdirSync(`dist/licenses/${name}`, { recursive: true });
      copyFileSync(`${dir}/${file}`, `dist/licenses/${name}/LICENSE`);
    });
  },
};

const bundled: Options = {
  format: "esm",
  target: "node20",
  splitting: false,
  removeNodeProtocol: false,
  minifySyntax: true,
  minifyWhitespace: true,
  noExternal: [/./],
  esbuildPlugins: [lazyChunks, licences],
  esbuildOptions(options) {
    // Tree shaking needs OpenTelemetry's ES modules, and regular expressions that are left as literals.
    options.mainFields = ["module", "main"];
    options.conditions = ["module"];
    options.supported = {
      "regexp-unicode-property-escapes": true,
      "dynamic-import": options.outExtension?.[".js"] !== ".cjs",
    };
  },
};

/** CommonJS, which can be kept as bytecode and needs no ES module loader. */
const scripts: Options = {
  ...bundled,
  format: "cjs",
  entry: {
    loader: "src/start/loader.ts",
    extensions: "src/start/extensions.ts",
    cli: "src/cli/main.ts",
    ...LAZY_CHUNKS,
  },
  define: { "import.meta.url": "__filename" },
};

/** What Pi's manifest names. */
const entries: Options = {
  ...bundled,
  entry: Object.fromEntries(EXTENSIONS.map((name) => [name, "src/start/entry.ts"])),
};

/** The lazy chunks again, for the library. */
const lazy: Options = {
  ...bundled,
  entry: LAZY_CHUNKS,
  esbuildPlugins: [lazyChunks, requiredBuiltins, licences],
  banner: {
    js: 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);',
  },
};

/** What hosts import. `@opentelemetry/api` stays outside, to be shared with the host. */
const library: Options = {
  ...bundled,
  minifySyntax: false,
  minifyWhitespace: false,
  noExternal: [/^(?!@opentelemetry\/api$)/],
  entry: {
    index: "src/index.ts",
    pi: "src/sdk.ts",
    otel: "exporters/otel/index.ts",
    otlp: "exporters/otel/otlp.ts",
  },
};

export default [entries, scripts, lazy, library];
