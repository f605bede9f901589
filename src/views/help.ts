/** Fits a pane of 45 columns and 24 lines. */
export const HELP = [
  "/budget           where the budget stands",
  "/budget 30s       for the next prompt",
  "/budget 30s TEXT  the same, and send TEXT",
  "/budget clear     drop that again",
  "/budget +2m       more time now, or alt+=",
  "/budget continue [5m]",
  "                  resume stopped work",
  "/budget last      the last receipt",
  "/budget report [7d]",
  "                  past requests, summed up",
  "/budget default 10m [--project]",
  "                  save for all requests",
  "With a time, or in its place:",
  "  --usd 0.50       --tokens 200k",
  "  --tool-calls 20  --model-calls 10",
];
