#!/usr/bin/env bash
# Too slow under sanitizers.

test_uts_t3l_fits_the_default_stacks() {
    expect_equal "$("$BUILD/demos/uts" T3L | sed -n 1p)" "T3L: 111345631 nodes, depth 17844"
}

test_compare_gets_the_same_results_three_ways() {
    expect_equal "$("$BUILD/demos/compare" | awk '/ ms / { print $NF }' | sed -n '1p; 3p' | xargs)" "102334155 4112897"
}

# shellcheck source=tests/support/test.sh
source "$SOURCE/tests/support/test.sh"
