#!/usr/bin/env bash
# What compilers make of the public header.

# compile c|c++ PROGRAM
compile() {
    local compiler=$CC
    [[ $1 == c ]] || compiler=$CXX
    printf '#include <tine.h>\n%s\n' "$2" | LC_ALL=C "$compiler" -x "$1" -I"$SOURCE/include" -fsyntax-only -
}

test_macros_are_clean_at_every_level_of_optimisation() {
    local strict=(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -D_GNU_SOURCE
        -I"$SOURCE/include" -I"$SOURCE/tests" -c -o /dev/null)
    for level in -O0 -Og -O1 -Os -O3; do
        "$CC" -std=c11 $level "${strict[@]}" "$SOURCE/tests/task/macro_test.c"
        "$CXX" -std=c++17 $level "${strict[@]}" "$SOURCE/tests/task/macro_cpp_test.cpp"
    done
}

test_typed_loop_is_vectorised_at_o2() {
    cat >loop.c <<'END'
#include <tine.h>
TINE_LOOP(saxpy, float *, const float *, float);
static void saxpy(size_t i, float *y, const float *x, float a) { y[i] += a * x[i]; }
void run(size_t n, float *y, const float *x) { TINE_FOR(0, n, saxpy, y, x, 3); }
END
    "$CC" -std=c11 -O2 -I"$SOURCE/include" -S loop.c
    grep -qE 'mulps|\.4s' loop.s || fail "no vector instruction"
}

test_wrong_arguments_and_result_types_do_not_compile() {
    local task='TINE_EXTERN_TASK(long, f, int); struct s { int i; } s; int small; long right;'
    compile c "$task void g(void) { TINE_FORK(a, f, 1); TINE_GROUP(b); TINE_FORK_INTO(b, &right, f, 1); }"
    expect_failure "too few arguments" compile c "$task void g(void) { TINE_FORK(a, f); }"
    expect_failure "too many arguments" compile c "$task void g(void) { TINE_FORK(a, f, 1, 2); }"
    expect_failure "incompatible type" compile c "$task void g(void) { TINE_FORK(a, f, s); }"
    expect_failure "pointer to the result type" compile c \
        "$task void g(void) { TINE_GROUP(a); TINE_FORK_INTO(a, &small, f, 1); }"
    expect_failure "a key must be" compile c "void g(void) { TINE_KEY_ITSELF(long double); }"
    expect_failure "conflicting types" compile c "$task long f(long n) { return n; }"
    expect_failure "AT_MOST_8_ARGUMENTS" compile c "TINE_TASK(int, f, int, int, int, int, int, int, int, int, int);"
}

test_cpp_types_that_are_not_trivially_copyable_do_not_compile() {
    local type='struct T { T(const T &); };'
    expect_failure "trivially copyable" compile c++ "$type TINE_TASK(int, f, T);"
    expect_failure "trivially copyable" compile c++ "$type TINE_TASK(T, f, int);"
    expect_failure "trivially copyable" compile c++ "TINE_TASK(int, f, int &);"
    expect_failure "trivially copyable" compile c++ "$type struct R { int k; T t; }; auto k = TINE_KEY(R, k);"
}

test_scopes_and_shields_compile_without_warnings() {
    cat >scopes.c <<'END'
#include <tine.h>

int use_scopes(void) {
    TINE_SCOPE(plain);
    TINE_SHIELD;
    TINE_SHIELD;
    {
        TINE_SHIELD;
    }
#ifdef __cplusplus
    tine_scope_options options{};
    options.migrate = true;
#else
    TINE_SCOPE(with_options, .migrate = true, .name = "name");
    tine_scope_options options = {.migrate = true};
#endif
    tine_scope_storage storage;
    tine_scope_close(tine_scope_open(&storage, &options));
    return tine_scope_wait(plain, TINE_FOREVER);
}
END
    local strict=(-O2 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -I"$SOURCE/include" -c)
    "$CC" -std=c11 "${strict[@]}" scopes.c
    "$CXX" -std=c++17 "${strict[@]}" -x c++ scopes.c
}

# shellcheck source=tests/support/test.sh
source "$SOURCE/tests/support/test.sh"
