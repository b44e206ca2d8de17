#!/usr/bin/env bash
# Every C block in the manual is a whole program, and the text block after it is what it prints.

test_examples_compile_and_print_what_the_manual_says() {
    awk '/^```c$/ { file = ++count ".c"; next }
         /^```text$/ { file = count ".expected"; next }
         /^```/ { file = ""; next }
         file { print > file }' "$SOURCE/README.md" "$SOURCE"/docs/*.md
    for example in *.c; do
        "$CC" -std=c11 -O2 -Wall -Wextra -Wpedantic -Werror -I"$SOURCE/include" "$example" \
            "$BUILD/runtime/libtine.a" -lhwloc -lm -o example
        ./example | diff - "${example%.c}.expected" || fail "$(cat "$example")"
    done
}

# shellcheck source=tests/support/test.sh
source "$SOURCE/tests/support/test.sh"
