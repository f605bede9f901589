#!/bin/sh
# Gives Pi its tasks in turn under one allowance, and saves the work however the job ends.
#   examples/ci-job/run-agent.sh "Fix the failing test." "Update the changelog."
set -u

: "${1:?Give one or more tasks as arguments.}"
# Outside the work tree, so that neither the agent nor the patch picks them up.
artifacts="${ARTIFACTS_DIR:-$(git rev-parse --git-path agent-artifacts)}"
# The agent may commit, so its work is all that differs from here.
start=$(git rev-parse --verify HEAD) || exit
# A cancelled job is signalled as a group. This script outlives that, to save the work.
trap : INT TERM

# Keep the budget under the CI's own timeout, which would leave no time to save anything.
pi-turn-budget run --budget "${BUDGET:-20m}" --usd "${USD:-5}" \
  --result "$artifacts/result.json" --summary "${GITHUB_STEP_SUMMARY:-}" \
  -- "$(dirname "$0")/steps.sh" "$@"
status=$?

# An index of its own takes in new files, and leaves the real one as it is.
index=$(mktemp)
cp -p "$(git rev-parse --git-path index)" "$index"
GIT_INDEX_FILE=$index git add --all &&
  GIT_INDEX_FILE=$index git diff-index --cached --binary "$start" >"$artifacts/work.patch" || status=1
rm "$index"

# No retry on 124: a stop undoes nothing, so a second run could repeat a push or a deployment.
exit "$status"
