#!/bin/sh
# One request for each task. The steps need no settings: they share what the job has left.
set -eu

for task in "$@"; do
  # On stdin, a task that starts with - or @ is not taken for an option or a file.
  printf '%s' "$task" | pi -p
done
