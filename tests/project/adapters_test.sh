#!/usr/bin/env bash
# The demos and the manual's examples that need servers or MPI. They run inside demos/servers.sh.
PATH=$BUILD/demos:$PATH
export LC_ALL=C no_proxy='*'

test_gateway_merges_caches_and_counts_each_visit_once() {
    expect_equal "$(gateway | sed -E 's/^ *[0-9]+ ms  //')" "Each of the two services takes 100 ms.
visit 1: Teapot no. 7: 149 cents, 7 in stock (from the database)
visit 1: Teapot no. 7: 149 cents, 7 in stock (from the cache)
200 more visits at once
202 requests, one of them a repeat; the workers recorded 201 views"
}

test_gateway_outlasts_its_cache_and_its_database() {
    mkfifo announcement
    gateway --serve 0 >announcement &
    local gateway=$! port
    # shellcheck disable=SC2064
    trap "kill $gateway 2>/dev/null || true; rm -rf '$PWD'" EXIT
    read -r _ _ _ port <announcement
    get() { curl -sS -w '%{http_code}' "http://127.0.0.1:$port$1" | xargs; }
    servers() { "$SOURCE/demos/servers.sh" "$@"; }

    expect_equal "$(get '/product?id=5000' | tail -c 4) $(get '/product?id=x' | tail -c 4)" "404 400"
    servers kill redis
    expect_equal "$(get '/product?id=8')" "Teapot no. 8: 156 cents, 8 in stock (from the database) 200"
    servers start redis
    get '/product?id=8' >/dev/null
    servers kill postgres
    expect_equal "$(get '/product?id=8')" "Teapot no. 8: 156 cents, 8 in stock (from the cache) 200"
    expect_equal "$(get '/product?id=9')" "Connection refused 502"
    servers start postgres
    until [[ $(get '/views?id=8') == "3 200" ]]; do sleep 0.05; done
    kill "$gateway"
    wait "$gateway"
}

test_servers_script_passes_a_signal_on_and_leaves_nothing_behind() {
    mkfifo announcement
    # shellcheck disable=SC2016
    "$SOURCE/demos/servers.sh" with redis,redis bash -c 'echo "$SERVERS" "$(<"$SERVERS/redis.pid")"; exec sleep 1000' >announcement &
    local script=$! folder server
    read -r folder server <announcement
    kill "$script"
    wait "$script" && fail "it did not fail"
    [[ ! -e $folder ]] || fail "$folder is left"
    ! grep -qs '^State:.[^Z]' "/proc/$server/status" || fail "the server is left"
    expect_failure usage: "$SOURCE/demos/servers.sh" kill rediss
}

# count_across RANKS BINDING TREE
count_across() { "$SOURCE/demos/mpirun.sh" -n "$1" --bind-to "$2" uts_mpi "$3" >output; }

test_mpi_ranks_count_one_tree_and_keep_inside_a_binding_of_one_cpu() {
    count_across 2 hwthread:overload-allowed T1
    grep -qx "T1: 4130071 nodes on 2 ranks" output || fail "$(cat output)"
    expect_equal "$(grep -cE '^rank .: [1-9][0-9]* nodes, workers: 1, CPUs: [0-9]+, inside its binding of 1$' output)" 2
}

test_mpi_ranks_without_a_binding_fork_on_all_their_cpus() {
    count_across 3 none T3
    grep -qx "T3: 4112897 nodes on 3 ranks" output || fail "$(cat output)"
    expect_equal "$(grep -c "inside its binding of $(nproc)$" output)" 3
}

# Against an install, so that it covers the shared libraries and pkg-config too.
test_examples_compile_and_print_what_the_manual_says() {
    cmake --install "$BUILD" --prefix "$PWD/prefix" >/dev/null
    local libdir flags
    libdir=$(dirname "$(find "$PWD/prefix" -name libtine.a)")
    for name in amqp curl postgres redis; do
        extract_examples "$SOURCE/docs/adapters/$name.md"
        read -ra flags < <(PKG_CONFIG_PATH=$libdir/pkgconfig pkg-config --cflags --libs "tine-$name")
        LD_LIBRARY_PATH=$libdir check_examples "${flags[@]}"
    done
}

test_user_links_every_adapter_through_cmake() {
    cmake --install "$BUILD" --prefix "$PWD/prefix" >/dev/null
    extract_examples "$SOURCE/docs/adapters/redis.md"
    cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.22)
project(user C)
find_package(tine REQUIRED)
add_executable(user 1.c)
target_link_libraries(user tine::amqp tine::curl tine::postgres tine::redis)
END
    cmake -S . -B build -G "$GENERATOR" -DCMAKE_PREFIX_PATH="$PWD/prefix" >/dev/null
    cmake --build build >/dev/null
    build/user | diff - 1.expected
}

# shellcheck source=tests/support/examples.sh
source "$SOURCE/tests/support/examples.sh"
# shellcheck source=tests/support/test.sh
source "$SOURCE/tests/support/test.sh"
