#!/usr/bin/env bash
# Users' programs under sanitizers, Valgrind and gdb, with the ordinary library.
unset ASAN_OPTIONS LSAN_OPTIONS TSAN_OPTIONS DEBUGINFOD_URLS

# build PROGRAM FLAGS...  makes ./static and ./shared
build() {
    "$CC" -O1 -g -I"$SOURCE/include" "${@:2}" -c "$SOURCE/tests/project/programs/$1.c"
    "$CC" "${@:2}" "$1.o" "$BUILD/runtime/libtine.a" -lhwloc -o static
    "$CC" "${@:2}" "$1.o" -L"$BUILD/runtime" -Wl,-rpath,"$BUILD/runtime" -ltine -o shared
}

# expect_no_report COMMAND...  Warnings count too.
expect_no_report() {
    local output
    for workers in 1 4; do
        output=$(TINE_WORKERS=$workers "$@" 2>&1) || fail "$* on $workers workers: $output"
        expect_equal "$output" "done"
    done
}

# expect_report BUG MESSAGE COMMAND...  The report must also name the function.
expect_report() {
    local output
    output=$(TINE_WORKERS=2 "${@:3}" "$1" 2>&1) && fail "$1 was not found"
    [[ $output == *"$2"*" $1 "* ]] || fail "no \"$2\" in $1: $output"
}

test_asan_makes_no_false_report() {
    build tour -fsanitize=address
    for program in ./static ./shared; do
        for fake_stacks in 0 1; do
            ASAN_OPTIONS=detect_stack_use_after_return=$fake_stacks expect_no_report $program
        done
    done
}

test_asan_reports_no_leak_of_what_only_a_threads_own_stack_holds() {
    build exits -fsanitize=address
    for fake_stacks in 0 1; do
        export ASAN_OPTIONS=detect_stack_use_after_return=$fake_stacks
        expect_no_report ./static
        expect_no_report ./static through_a_pool
    done
}

test_asan_finds_planted_bugs() {
    build planted -fsanitize=address
    for fake_stacks in 0 1; do
        export ASAN_OPTIONS=detect_stack_use_after_return=$fake_stacks
        expect_report use_after_free heap-use-after-free ./static
        expect_report overrun_a_local stack-buffer-overflow ./static
        expect_report leak "detected memory leaks" ./static
    done
    expect_report use_after_return stack-use-after-return ./static
}

test_tsan_makes_no_false_report() {
    build tour -fsanitize=thread
    for program in ./static ./shared; do TSAN_OPTIONS=atexit_sleep_ms=0 expect_no_report $program; done
}

test_sanitizers_make_no_false_report_about_the_async_patterns() {
    build patterns -fsanitize=address
    expect_no_report ./static
    build patterns -fsanitize=thread
    TSAN_OPTIONS=atexit_sleep_ms=0 expect_no_report ./static
}

test_tsan_finds_planted_bugs() {
    build planted -fsanitize=thread
    export TSAN_OPTIONS=halt_on_error=1
    expect_report race "data race" ./static
    expect_report use_after_free heap-use-after-free ./static
}

# Without debug information, since Valgrind 3.19 cannot read clang's.
build_for_valgrind() { build "$1"; strip --strip-debug static; }

# glibc's own block for each running thread is "possibly lost". hwloc says that it cannot use cpuid.
memcheck() {
    HWLOC_COMPONENTS=-x86 valgrind -q --error-exitcode=1 --leak-check=full \
        --show-leak-kinds=definite --errors-for-leak-kinds=definite "$@"
}

test_valgrind_makes_no_false_report() {
    build_for_valgrind tour
    expect_no_report memcheck ./static
}

test_valgrind_finds_planted_bugs() {
    build_for_valgrind planted
    expect_report use_after_free "Invalid read" memcheck ./static
    expect_report read_uninitialised "uninitialised value" memcheck ./static
    expect_report leak "definitely lost" memcheck ./static
}

test_gdb_backtraces_end_at_the_bottom_of_a_coroutine_and_a_generator() {
    build stops
    local output
    for program in ./static ./shared; do
        output=$(gdb -nx -batch -ex 'break stop_here' -ex run -ex backtrace -ex continue \
            -ex backtrace $program 2>&1)
        ! grep -E '\?\?|corrupt stack|Backtrace stopped' <<<"$output" || fail "$output"
        # The second frame of each, and its last.
        expect_equal "$(awk '/^#1 / { print $4 } /^#0 / && last { print last } /^#/ { last = $4 }
            END { print last }' <<<"$output" | sed 's/^tine[._]*//' | xargs)" \
            "in_coroutine stack_bottom in_generator stack_bottom"
    done
}

# shellcheck source=tests/support/test.sh
source "$SOURCE/tests/support/test.sh"
