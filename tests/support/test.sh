# shellcheck shell=bash
# Sourced last by each *_test.sh: runs its function test_NAME, given NAME, in an empty folder.
# ctest sets SOURCE, BUILD, CC and CXX.
set -euo pipefail

fail() {
    echo "failed: $*" >&2
    exit 1
}

expect_equal() { [[ $1 == "$2" ]] || fail "got \"$1\", wanted \"$2\""; }

# expect_failure MESSAGE COMMAND...
expect_failure() {
    local output
    output=$("${@:2}" 2>&1) && fail "succeeded: ${*:2}"
    [[ $output == *"$1"* ]] || fail "no \"$1\" in: $output"
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
"test_$1"
