#!/usr/bin/env bash
PATH=$BUILD/demos:$PATH
export LC_ALL=C

test_every_demo_has_help_and_refuses_bad_options() {
    for file in "$SOURCE"/demos/*.c; do
        demo=$(basename "$file" .c)
        [[ -x $BUILD/demos/$demo || $demo != @(gateway|uts_mpi) ]] || continue # their clients are optional
        [[ $("$demo" --help) == "usage: $demo"* ]] || fail "$demo --help"
        expect_failure "usage: $demo" "$demo" --nonsense
    done
    expect_failure "from 0 to 92" fib 93
    expect_failure "usage: uts" uts T9
}

test_fib_prints_the_number() { expect_equal "$(fib 30 | sed -n 1p)" "fib(30) = 832040"; }

test_tea_starts_both_chores_before_either_ends() {
    expect_equal "$(tea 50 | cut -c9- | xargs -d '\n' printf '%s; ')" \
        "the kettle is on; washing the cups; 4 cups of tea at 100 degrees; "
}

test_sieve_agrees_with_factor() {
    diff <(sieve 2000) <(seq 2000 | factor | awk 'NF == 2 { print $2 }')
    expect_equal "$(sieve 0)" ""
}

test_walk_merges_the_squares_and_cubes() {
    diff <(walk 1000) <(seq 1000 | awk '{ printf "%d\n%d\n", $1 ^ 2, $1 ^ 3 }' | sort -nu | sed -n 1,1000p)
}

test_heartbeat_stops_at_its_deadline_with_a_right_result() {
    local n result a=0 b=1
    read -r n result < <(heartbeat 300 | sed -nE '$s/fib\((.*)\) = /\1 /p')
    while ((n-- > 0)); do b=$((a + b)) a=$((b - a)); done
    expect_equal "$result" "$a"
}

test_shop_sheds_its_peak_and_loses_no_accepted_order() {
    local summary shed accepted
    summary=$(shop 1800 | tail -2)
    read -r shed accepted < <(sed -nE 's/1800 orders: (.*) shed, (.*) accepted.*/\1 \2/p' <<<"$summary")
    ((shed > 0 && accepted >= 200 && shed + accepted == 1800)) || fail "$summary"
    [[ $summary == *"$accepted stored, 0 out of sequence"*"$accepted mails, $accepted texts, $accepted points"* ]] ||
        fail "$summary"
}

test_uts_reproduces_the_published_counts() {
    expect_equal "$(uts T1 | sed -n 1p)" "T1: 4130071 nodes, depth 10"
    expect_equal "$(uts T3 | sed -n 1p)" "T3: 4112897 nodes, depth 1572"
}

test_mandelbrot_writes_the_same_png_on_any_number_of_workers() {
    TINE_WORKERS=1 mandelbrot --width 200 one.png
    TINE_WORKERS=8 mandelbrot --width 200 eight.png
    mandelbrot --width 200 --tint tinted.png
    # The signature, then a header of 200 by 150.
    expect_equal "$(od -An -tx1 -N24 -w24 one.png | tr -d ' ')" 89504e470d0a1a0a0000000d49484452000000c800000096
    cmp one.png eight.png
    ! cmp -s one.png tinted.png || fail "--tint changed nothing"
    expect_failure "missing/out.png" mandelbrot missing/out.png
}

reference_counts() {
    for file; do cat "$file" && echo; done | tr -s '[:space:]' '\n' | grep -a . | sort | uniq -c
}

test_wordfreq_agrees_with_tr_sort_and_uniq() {
    mkdir -p "texts/with space/empty"
    cp -r "$SOURCE/runtime" texts
    printf 'no final newline' >"texts/with space/a"
    printf '\r\n  windows\r\nline\tends\v\f\r\nna\303\257ve nul\0byte \377\n' >texts/b
    : >texts/nothing
    seq 150000 | sed 's/...$/ &/' >texts/many-blocks
    { head -c 900000 /dev/zero | tr '\0' x && echo " after"; } >texts/one-long-word
    head -c 262144 /dev/zero | tr '\0' y >texts/exactly-one-block
    local files
    mapfile -d '' files < <(find texts -type f -print0)
    reference_counts "${files[@]}" >expected
    ln -s . texts/loop
    mkfifo texts/pipe
    for workers in 1 2 8 64; do TINE_WORKERS=$workers wordfreq texts | cmp - expected; done
    reference_counts texts/many-blocks texts/b >expected
    wordfreq <(cat texts/many-blocks) - <texts/b | cmp - expected
    expect_equal "$(echo b a c b c b | wordfreq --top 2 - | xargs)" "3 b 2 c"
    expect_equal "$(wordfreq texts/nothing)" ""
}

test_wordfreq_names_what_it_cannot_read_and_counts_the_rest() {
    echo word >good
    ln -s nowhere dangling
    expect_failure "absent: No such file" wordfreq absent good
    expect_failure "dangling: No such file" wordfreq dangling
    expect_failure "1 word" wordfreq absent good
    [[ $(printf '\377\376a\0' | wordfreq - 2>&1 >/dev/null) == *UTF-16* ]] || fail "no note on UTF-16"
}

# shellcheck source=tests/support/test.sh
source "$SOURCE/tests/support/test.sh"
