find_package(benchmark REQUIRED)
include(uts_tree)

add_executable(bench driver/main.cpp driver/process.cpp driver/rows.cpp)
target_link_libraries(bench PRIVATE benchmark::benchmark)

# Where a hot loop happens to fall would otherwise decide a ratio.
add_compile_options(-falign-functions=64)

add_library(fork_join_cases OBJECT fork_join/cases.c fork_join/leaves.c)
target_link_libraries(fork_join_cases PUBLIC uts_tree m)

add_library(timing STATIC timing/timing.c)
target_include_directories(timing PUBLIC timing)
target_link_libraries(timing PUBLIC m)

add_library(coroutines_cases OBJECT coroutines/cases.c)
target_link_libraries(coroutines_cases PUBLIC timing)

add_library(patterns_cases OBJECT patterns/cases.c patterns/leaves.c)
target_link_libraries(patterns_cases PUBLIC timing)

add_library(algorithms_cases OBJECT algorithms/cases.c)
target_link_libraries(algorithms_cases PUBLIC m)

add_library(network_cases OBJECT network/server.c)
add_library(network_client OBJECT network/client.c)

# contender(SUITE NAME SOURCES... [LINK LIBRARIES...]): one program for the driver to run.
function(contender suite name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" LINK)
  list(TRANSFORM arg_UNPARSED_ARGUMENTS PREPEND ${suite}/)
  add_executable(${suite}_${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${suite}_${name} PRIVATE ${suite}_cases ${arg_LINK})
  string(REGEX REPLACE "_server$" "" variant ${name})
  target_compile_definitions(${suite}_${name} PRIVATE
    FROM_TASK=$<STREQUAL:${variant},in-task> FROM_MAIN=$<STREQUAL:${variant},from-main>
    MIGRATES=$<STREQUAL:${variant},migrating> DEADLINES=$<STREQUAL:${variant},deadlines>
    ON_THREADS=$<STREQUAL:${variant},on-threads>)
  add_dependencies(bench ${suite}_${name})
endfunction()

# In the network suite the contender is the one client, under a name that tells it its server.
function(client_of name)
  add_executable(network_${name})
  target_link_libraries(network_${name} PRIVATE network_client m)
  add_dependencies(bench network_${name})
endfunction()

function(server name)
  contender(network ${name}_server ${ARGN})
  client_of(${name})
endfunction()

contender(fork_join serial serial.c)
contender(fork_join tine tine_macros.c tine_pool.c LINK tine::tine)
contender(fork_join in-task tine_macros.c tine_pool.c LINK tine::tine)
contender(fork_join shared tine_macros.c tine_pool.c LINK tine::shared)
contender(fork_join functions tine_functions.cpp tine_pool.c LINK tine::tine)
contender(fork_join threads thread_per_chunk.cpp)
contender(fork_join mutex-pool mutex_pool.cpp)

foreach(suite coroutines patterns)
  contender(${suite} tine tine.c ../timing/on_tine.c LINK tine::tine)
  contender(${suite} from-main tine.c ../timing/on_tine.c LINK tine::tine)
  contender(${suite} shared tine.c ../timing/on_tine.c LINK tine::shared)
  contender(${suite} pthreads pthreads.cpp ../timing/on_threads.cpp)
endforeach()
contender(coroutines migrating tine.c ../timing/on_tine.c LINK tine::tine)
contender(coroutines spinning spinning.c)
contender(patterns bare bare.c)

get_property(adapters GLOBAL PROPERTY tine_adapters)
if(adapters STREQUAL "amqp;curl;postgres;redis")
  add_library(adapters_cases INTERFACE)
  target_link_libraries(adapters_cases INTERFACE timing tine::amqp tine::curl tine::postgres tine::redis)
  set(clients cases.c amqp.c curl.c postgres.c redis.c)
  contender(adapters tine ${clients} ../timing/on_tine.c)
  contender(adapters migrating ${clients} ../timing/on_tine.c)
  contender(adapters on-threads ${clients} ../timing/on_threads.cpp)
endif()

contender(algorithms serial serial.cpp)
contender(algorithms tine tine.c LINK tine::tine)
contender(algorithms in-task tine.c LINK tine::tine)
contender(algorithms shared tine.c LINK tine::shared)

foreach(variant tine deadlines migrating from-main)
  server(${variant} tine.c LINK tine::tine)
endforeach()
server(shared tine.c LINK tine::shared)
server(on-threads threads.c LINK tine::tine)
server(threads threads.c)
server(epoll epoll.c)

# A peer that is not installed shows as missing in the table.
pkg_check_modules(libuv QUIET IMPORTED_TARGET libuv)
if(libuv_FOUND)
  server(libuv libuv.c LINK PkgConfig::libuv)
endif()

find_package(OpenMP QUIET COMPONENTS C)
if(OpenMP_C_FOUND)
  contender(fork_join OpenMP openmp.c LINK OpenMP::OpenMP_C)
  contender(algorithms OpenMP openmp.c LINK OpenMP::OpenMP_C)
  # gcc warns about its own expansion of a scan, and clang about loops that it cannot vectorise.
  target_compile_options(algorithms_OpenMP PRIVATE
    $<IF:$<C_COMPILER_ID:GNU>,-Wno-maybe-uninitialized,-Wno-pass-failed>)
endif()

find_package(TBB 2021.6 QUIET)
if(TBB_FOUND)
  contender(fork_join oneTBB onetbb.cpp LINK TBB::tbb)
  contender(algorithms oneTBB onetbb.cpp LINK TBB::tbb)
endif()

find_package(Boost QUIET CONFIG COMPONENTS fiber context)
if(Boost_FOUND)
  contender(coroutines Boost.Fiber boost_fiber.cpp LINK Boost::fiber Boost::context)
  # gcc warns about Boost.Coroutine2's own code.
  target_compile_options(coroutines_Boost.Fiber PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()

# foreign_contender(PROGRAM DEPENDENCY COMMAND...): one that another tool builds.
function(foreign_contender program dependency)
  add_custom_command(OUTPUT ${program} COMMAND ${ARGN} DEPENDS ${dependency})
  add_custom_target(${program}_built ALL DEPENDS ${program})
  add_dependencies(bench ${program}_built)
endfunction()

# Go wants a program's sources in one folder.
function(go_contender program)
  foreach(source ${ARGN})
    cmake_path(GET source FILENAME name)
    list(APPEND copies "${CMAKE_CURRENT_BINARY_DIR}/go/${program}/${name}")
    configure_file(${source} go/${program}/${name} COPYONLY)
  endforeach()
  foreign_contender(${program} "${copies}"
    "${CMAKE_COMMAND}" -E env "GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/go-cache" CGO_ENABLED=0
    "${GO}" build -o ${program} ${copies})
endfunction()

find_program(GO go)
if(GO)
  go_contender(coroutines_Go coroutines/goroutines.go timing/timing.go)
  go_contender(patterns_Go patterns/goroutines.go timing/timing.go)
  go_contender(network_Go_server network/goroutines.go)
  client_of(Go)
endif()

# Crates come from the distribution's packages, so the build needs no network.
find_program(CARGO cargo)
set(crates /usr/share/cargo/registry)
file(GLOB rayon_crate ${crates}/rayon-1*)
file(GLOB tokio_crate ${crates}/tokio-1*)

# cargo_build(FOLDER SOURCE ARTIFACT): sets `built` to the artifact's path.
function(cargo_build folder source artifact)
  set(copy "${CMAKE_CURRENT_BINARY_DIR}/${folder}")
  configure_file(${folder}/Cargo.toml "${copy}/Cargo.toml" COPYONLY)
  configure_file(${folder}/${source} "${copy}/${source}" COPYONLY)
  file(CONFIGURE OUTPUT "${copy}/.cargo/config.toml" CONTENT
       "[source.crates-io]\nreplace-with = 'packaged'\n[source.packaged]\ndirectory = '${crates}'\n")
  set(built "${copy}/target/release/${artifact}")
  add_custom_command(OUTPUT "${built}"
    COMMAND "${CARGO}" build --quiet --release --offline --target-dir target
    WORKING_DIRECTORY "${copy}" DEPENDS "${copy}/Cargo.toml" "${copy}/${source}")
  set(built "${built}" PARENT_SCOPE)
endfunction()

if(CARGO AND rayon_crate)
  cargo_build(fork_join/rayon kernels.rs librayon_kernels.a)
  add_custom_target(rayon_kernels DEPENDS "${built}")
  contender(fork_join rayon LINK "${built}")
  add_dependencies(fork_join_rayon rayon_kernels)
  cargo_build(algorithms/rayon kernels.rs librayon_algorithms.a)
  add_custom_target(rayon_algorithms DEPENDS "${built}")
  contender(algorithms rayon LINK "${built}")
  add_dependencies(algorithms_rayon rayon_algorithms)
endif()

if(CARGO AND rayon_crate AND tokio_crate)
  cargo_build(coroutines/tokio cases.rs tokio_cases)
  foreign_contender(coroutines_tokio "${built}" "${CMAKE_COMMAND}" -E copy "${built}" coroutines_tokio)
  cargo_build(network/tokio server.rs tokio_server)
  foreign_contender(network_tokio_server "${built}"
    "${CMAKE_COMMAND}" -E copy "${built}" network_tokio_server)
  client_of(tokio)
endif()
