# shellcheck shell=bash
# Starts a check in an empty folder of its own, with an empty cache.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit
unset "${!JITKEEP_@}" PYTHONPATH
export JITKEEP_DIR=$work/cache

expect() {
  [[ $1 == *"$2"* ]] || { printf 'expected "%s" in:\n%s\n' "$2" "$1" && exit 1; }
}

expect_nothing() {
  [[ -z $2 ]] || { printf '%s:\n%s\n' "$1" "$2" && exit 1; }
}
