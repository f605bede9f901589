import { configDefaults, defineConfig } from "vitest/config";

const slowSuites = ["e2e", "install", "backends"];

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      {
        test: {
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: [...configDefaults.exclude, ...slowSuites.map((name) => `test/${name}/**`)],
          setupFiles: ["test/support/seed.ts"],
          testTimeout: 20_000,
        },
      },
      ...slowSuites.map((name) => ({
        test: {
          name,
          include: [`test/${name}/**/*.test.ts`],
          globalSetup: name === "install" ? ["test/install/setup.ts"] : [],
          testTimeout: name === "e2e" ? 60_000 : 300_000,
          hookTimeout: 300_000,
          expect: { poll: { timeout: 20_000, interval: 25 } },
        },
      })),
    ],
  },
});
