#!/usr/bin/env bash
# Compiles tine's sources and a user's program with flags that distributions and users add.
# In a cross build, ctest sets TOOLCHAIN and EMULATOR.

# build FLAGS
build() {
    cmake -S "$SOURCE/tests/project/programs" -B build -G "$GENERATOR" -DTINE_WERROR=ON \
        -DCMAKE_TOOLCHAIN_FILE="$TOOLCHAIN" -DCMAKE_BUILD_TYPE=None \
        -DCMAKE_C_FLAGS="$1" -DCMAKE_ASM_FLAGS="$1" >/dev/null
    cmake --build build
}

check_migration() {
    local launcher
    IFS='|' read -ra launcher <<<"$EMULATOR"
    for program in build/migrate_{static,shared}; do
        for workers in 2 8; do
            expect_equal "$(TINE_WORKERS=$workers "${launcher[@]}" "$program")" moved
        done
    done
}

test_coroutines_migrate_under_link_time_optimisation() {
    build "-O3 -flto"
    check_migration
}

test_no_stack_is_executable() {
    # An object that does not say otherwise asks for one.
    "$CC" -r -nostdlib -Wl,--whole-archive "$BUILD/runtime/libtine.a" -o whole.o
    [[ $(readelf -SW whole.o | grep -F .note.GNU-stack) =~ \ 00\ +0\ +0\ +1$ ]] || fail "libtine.a"
    [[ $(readelf -lW "$BUILD/runtime/libtine.so" | grep GNU_STACK) == *" RW "* ]] || fail "libtine.so"
}

test_branch_protection_claims_landing_pads_and_no_shadow_stack() {
    local flag=-fcf-protection claim="x86 feature: IBT" pad=endbr64
    if [[ $("$CC" -dumpmachine) == aarch64* ]]; then
        flag=-mbranch-protection=standard claim="AArch64 feature: BTI" pad=bti
    fi
    build "-O2 $flag"
    check_migration

    # The C library's start files may claim nothing, and a link claims only what all its inputs do.
    "$CC" -r -nostdlib -Wl,--whole-archive build/tine/runtime/libtine.a -o whole.o
    expect_equal "$(readelf -nW whole.o | grep -oE '(x86|AArch64) feature: [A-Z]+(, [A-Z]+\b)*')" "$claim"

    local objdump functions
    objdump=$("$CC" -print-prog-name=objdump)
    "$objdump" -d --no-show-raw-insn build/tine/runtime/CMakeFiles/*/os/cpu_*.o >listing
    functions=$(grep -c '>:$' listing)
    expect_equal "$(grep -A1 '>:$' listing | grep -cw $pad)" "$functions"
}

# shellcheck source=tests/support/test.sh
source "$SOURCE/tests/support/test.sh"
