#!/usr/bin/env bash

test_examples_compile_and_print_what_the_manual_says() {
    extract_examples "$SOURCE/README.md" "$SOURCE"/docs/*.md
    check_examples -I"$SOURCE/include" "$BUILD/runtime/libtine.a" -lhwloc -lm
}

# shellcheck source=tests/support/examples.sh
source "$SOURCE/tests/support/examples.sh"
# shellcheck source=tests/support/test.sh
source "$SOURCE/tests/support/test.sh"
