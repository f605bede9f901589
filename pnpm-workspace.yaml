# For a git install by Pi through pnpm, which installs no peers. The exporter's source imports this one.
publicHoistPattern:
  - "@opentelemetry/api"
