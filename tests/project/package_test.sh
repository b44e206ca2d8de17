#!/usr/bin/env bash
# Builds a user's program outside the tree, in each way that the manual offers.

install_here() {
    cmake --install "$BUILD" --prefix "$PWD/staged" >/dev/null
    mv staged prefix # nothing may remember where it was installed
    libdir=$(dirname "$(find "$PWD/prefix" -name libtine.a)")
}

check_program() { expect_equal "$(TINE_WORKERS=3 "$@")" "144 on 3"; }

build_user_project() {
    cp -r "$SOURCE/tests/project/user" .
    cmake -S user -B build -G "$GENERATOR" "$@"
    cmake --build build
    check_program build/with_static
    check_program build/with_shared
}

test_user_builds_against_an_install() {
    install_here
    build_user_project -DCMAKE_PREFIX_PATH="$PWD/prefix"
}

test_user_builds_through_pkg_config() {
    install_here
    local flags
    read -ra flags < <(PKG_CONFIG_PATH=$libdir/pkgconfig pkg-config --cflags --libs tine)
    "$CC" -std=c11 "$SOURCE/tests/project/user/main.c" "${flags[@]}" -o shared
    check_program env LD_LIBRARY_PATH="$libdir" ./shared
    rm "$libdir"/libtine.so*
    "$CC" -std=c11 "$SOURCE/tests/project/user/main.c" "${flags[@]}" -lhwloc -o static
    check_program ./static
}

test_user_builds_through_fetch_content_with_only_a_c_compiler() {
    git init -q -b main origin
    cp -r "$SOURCE"/{CMakeLists.txt,LICENSE,cmake,include,runtime} origin
    git -C origin add .
    git -C origin -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm copy
    CXX=/bin/false build_user_project -DTINE_URL="file://$PWD/origin" \
        -DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON
}

test_shared_library_has_a_soname_and_exports_only_what_the_headers_declare() {
    local library=$BUILD/runtime/libtine.so
    [[ $(readelf -d "$library") == *"soname: [libtine.so.0]"* ]] || fail "soname"
    diff <(nm -D --defined-only "$library" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort) \
        <(grep -hv '^#' "$SOURCE"/include/tine/*.h "$SOURCE"/include/tine/detail/*.h | tr '\n;' ' \n' |
            grep TINE__API | sed 's/.*TINE__API//' |
            sed -E 's/ __attribute__.*//; s/\(.*//; s/.*[ *]//' | sort)
}

test_static_library_defines_only_names_with_the_prefix() {
    expect_equal "$(nm -g --defined-only "$BUILD/runtime/libtine.a" | awk 'NF == 3 && $3 !~ /^tine_/')" ""
}

# shellcheck source=tests/support/test.sh
source "$SOURCE/tests/support/test.sh"
