# Copy this to .github/workflows/, the two scripts to ci/, and the package's tarball to ci/pi-turn-budget.tgz.
name: Agent
on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent is to do
        required: true

permissions:
  contents: read

jobs:
  agent:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      OTEL_EXPORTER_OTLP_ENDPOINT: ${{ vars.OTEL_EXPORTER_OTLP_ENDPOINT }}
      OTEL_EXPORTER_OTLP_HEADERS: ${{ secrets.OTEL_EXPORTER_OTLP_HEADERS }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: Install Pi and the budget
        run: |
          npm install --global @earendil-works/pi-coding-agent ./ci/pi-turn-budget.tgz
          pi install "$(npm root --global)/pi-turn-budget"
      - name: Check the collector
        if: env.OTEL_EXPORTER_OTLP_ENDPOINT != ''
        run: pi-turn-budget export test
      - name: Run the agent
        run: ci/run-agent.sh "$TASK" "Review the uncommitted changes, and run the tests."
        env:
          TASK: ${{ inputs.task }}
          BUDGET: 20m
          USD: 5
          ARTIFACTS_DIR: ${{ runner.temp }}/agent
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - name: Keep the result and the work
        if: always()
        uses: actions/upload-artifact@v5
        with:
          name: agent
          path: ${{ runner.temp }}/agent
