#!/bin/sh
# Two orders, with a store that starts empty: the first teaches a house rule, and the second gains from it.
# The model really answers. SEED picks its samples; benchmarks/README.md says how it does over ten seeds.
cd "$(dirname "$0")" || exit
REFLEXION_HOME=$(mktemp -d)
export REFLEXION_HOME
trap 'rm -r "$REFLEXION_HOME"' EXIT

order() {
  printf '\n== %s\n%s\n\n' "$1" "$(cat "$2")"
  reflexion run --job job.toml --seed "${SEED:-1}" "$2" >/dev/null
}

order "A first order. The model does not know the shop's rules." first.txt
case $? in
  0) ;;
  1) echo "With this seed the small model did not recover. Try another: make demo SEED=2"; exit 1 ;;
  *) exit 1 ;;
esac
order "A second order, with what the first one taught." second.txt
status=$?
printf '\n== The lesson, and what it has done.\n\n'
reflexion lessons show
exit $status
