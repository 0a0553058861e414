#!/bin/sh
# A real model writes four functions under a real linter, with a store that starts empty. SEED picks its samples.
cd "$(dirname "$0")" || exit
REFLEXION_HOME=$(mktemp -d)
export REFLEXION_HOME
trap 'rm -r "$REFLEXION_HOME"' EXIT

while read -r task; do
  printf '\n== %s\n\n' "$task"
  reflexion run --job job.toml --seed "${SEED:-1}" "$task" >/dev/null </dev/null
  [ $? -le 1 ] || exit 1
done <tasks.txt

printf '\n== What it has learned, and how that did.\n\n'
reflexion lessons list
printf '\n== The runs, the latest first.\n\n'
reflexion runs list
