# shellcheck shell=bash
# Every C block in the manual is a whole program, and the text block after it is what it prints.

# extract_examples PAGES...  Makes 1.c, 1.expected, and so on.
extract_examples() {
    rm -f ./*.c
    awk '/^```c$/ { file = ++count ".c"; next }
         /^```text$/ { file = count ".expected"; next }
         /^```/ { file = ""; next }
         file { print > file }' "$@"
}

# check_examples FLAGS...
check_examples() {
    for example in *.c; do
        "$CC" -std=c11 -O2 -Wall -Wextra -Wpedantic -Werror "$example" "$@" -o example
        ./example | diff - "${example%.c}.expected" || fail "$(cat "$example")"
    done
}
