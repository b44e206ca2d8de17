find_package(benchmark REQUIRED)
include(uts_tree)

add_executable(bench driver/main.cpp driver/process.cpp driver/rows.cpp)
target_link_libraries(bench PRIVATE benchmark::benchmark)

# Where a hot loop happens to fall would otherwise decide a ratio.
add_compile_options(-falign-functions=64)

add_library(fork_join_cases OBJECT fork_join/cases.c fork_join/leaves.c)
target_link_libraries(fork_join_cases PUBLIC uts_tree m)

# contender(SUITE NAME SOURCES... [LINK LIBRARIES...]): one program for the driver to run.
function(contender suite name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" LINK)
  list(TRANSFORM arg_UNPARSED_ARGUMENTS PREPEND ${suite}/)
  add_executable(${suite}_${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${suite}_${name} PRIVATE ${suite}_cases ${arg_LINK})
  target_compile_definitions(${suite}_${name} PRIVATE FROM_TASK=$<STREQUAL:${name},in-task>)
  add_dependencies(bench ${suite}_${name})
endfunction()

contender(fork_join serial serial.c)
contender(fork_join tine tine_macros.c tine_pool.c LINK tine::tine)
contender(fork_join in-task tine_macros.c tine_pool.c LINK tine::tine)
contender(fork_join shared tine_macros.c tine_pool.c LINK tine::shared)
contender(fork_join functions tine_functions.cpp tine_pool.c LINK tine::tine)
contender(fork_join threads thread_per_chunk.cpp)
contender(fork_join mutex-pool mutex_pool.cpp)

# A peer that is not installed shows as missing in the table.
find_package(OpenMP QUIET COMPONENTS C)
if(OpenMP_C_FOUND)
  contender(fork_join OpenMP openmp.c LINK OpenMP::OpenMP_C)
endif()

find_package(TBB 2021.6 QUIET)
if(TBB_FOUND)
  contender(fork_join oneTBB onetbb.cpp LINK TBB::tbb)
endif()

# Crates come from the distribution's packages, so the build needs no network.
find_program(CARGO cargo)
set(crates /usr/share/cargo/registry)
file(GLOB rayon_crate ${crates}/rayon-1*)
if(CARGO AND rayon_crate)
  set(copy "${CMAKE_CURRENT_BINARY_DIR}/rayon")
  configure_file(fork_join/rayon/Cargo.toml "${copy}/Cargo.toml" COPYONLY)
  configure_file(fork_join/rayon/kernels.rs "${copy}/kernels.rs" COPYONLY)
  file(CONFIGURE OUTPUT "${copy}/.cargo/config.toml" CONTENT
       "[source.crates-io]\nreplace-with = 'packaged'\n[source.packaged]\ndirectory = '${crates}'\n")
  set(archive "${copy}/target/release/librayon_kernels.a")
  add_custom_command(OUTPUT "${archive}"
    COMMAND "${CARGO}" build --quiet --release --offline --target-dir target
    WORKING_DIRECTORY "${copy}" DEPENDS "${copy}/Cargo.toml" "${copy}/kernels.rs")
  add_custom_target(rayon_kernels DEPENDS "${archive}")
  contender(fork_join rayon LINK "${archive}")
  add_dependencies(fork_join_rayon rayon_kernels)
endif()
