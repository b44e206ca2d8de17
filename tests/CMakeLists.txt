pkg_check_modules(cunit REQUIRED IMPORTED_TARGET cunit)
find_package(TineHwloc REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */*_test.c */*_test.cpp)
list(FILTER test_sources EXCLUDE REGEX ^adapters/)

add_library(test_support OBJECT support/coroutines.c support/descriptors.c support/flow.c
            support/system.c support/test.c support/work.c)
target_include_directories(test_support PUBLIC . ../runtime)
target_link_libraries(test_support PUBLIC tine::tine tine::hwloc PkgConfig::cunit m)
target_compile_options(test_support PUBLIC -frounding-math)

add_executable(tine_tests ${test_sources})
target_link_libraries(tine_tests PRIVATE test_support)
set_source_files_properties(task/macro_unoptimised_test.c PROPERTIES COMPILE_OPTIONS -O0)
if(TINE_SANITIZE)
  target_compile_definitions(test_support PUBLIC TESTS_SANITIZED)
endif()
if(CMAKE_CROSSCOMPILING)
  target_compile_definitions(test_support PUBLIC TESTS_EMULATED)
endif()

# See support/system.c.
foreach(function malloc aligned_alloc reallocarray madvise mmap mprotect pthread_create
                 sched_getaffinity pthread_setaffinity_np getaddrinfo tine__cgroup_cpu_limit)
  target_link_options(test_support PUBLIC LINKER:--wrap=${function})
endforeach()

foreach(kind static shared)
  add_library(${kind}_plugin MODULE sched/plugin.c)
  target_link_libraries(${kind}_plugin PRIVATE tine_${kind})
  string(TOUPPER ${kind} KIND)
  target_compile_definitions(tine_tests PRIVATE ${KIND}_PLUGIN="$<TARGET_FILE:${kind}_plugin>")
  add_dependencies(tine_tests ${kind}_plugin)
endforeach()

# ThreadSanitizer refuses by default to start threads in the child of a threaded process.
set(environment "TINE_PIN=" "TSAN_OPTIONS=die_after_fork=0:halt_on_error=1:atexit_sleep_ms=0"
    "SOURCE=${PROJECT_SOURCE_DIR}" "BUILD=${PROJECT_BINARY_DIR}" "GENERATOR=${CMAKE_GENERATOR}"
    "CC=${CMAKE_C_COMPILER}" "CXX=${CMAKE_CXX_COMPILER}")
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "|" emulator)
list(APPEND environment "TOOLCHAIN=${CMAKE_TOOLCHAIN_FILE}" "EMULATOR=${emulator}")

# qemu-user refuses seccomp filters, and aborts if the child of a threaded process starts a thread.
set(beyond_qemu "/(loading_this_machines_topology_never_moves_the_caller|child_of_fork_gets_)")

function(add_limited_test name workers)
  if(CMAKE_CROSSCOMPILING AND name MATCHES "${beyond_qemu}")
    return()
  endif()
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120 ENVIRONMENT "TINE_WORKERS=${workers};${environment}")
  # They share the `servers` of demos/servers.sh, and may kill them.
  if(servers)
    set_tests_properties(${name} PROPERTIES LABELS servers RESOURCE_LOCK "${servers}")
  endif()
endfunction()

# Sets `names` to the first group of each line of the file that matches, and `topic` to its stem.
function(find_tests file pattern)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  string(REGEX MATCHALL "\n${pattern}" names "${text}")
  list(TRANSFORM names REPLACE "\n${pattern}" "\\1")
  string(REGEX REPLACE "_test\\..*" "" topic ${file})
  set(names ${names} PARENT_SCOPE)
  set(topic ${topic} PARENT_SCOPE)
endfunction()

# Each TEST runs with every one of the remaining arguments as its number of workers.
function(add_tests_in source program)
  find_tests(${source} "TEST_ONCE\\(([a-z0-9_]+)\\)")
  foreach(name ${names})
    add_limited_test(${topic}/${name} "" ${program} ${name})
  endforeach()
  find_tests(${source} "TEST\\(([a-z0-9_]+)\\)")
  foreach(name ${names})
    foreach(workers ${ARGN})
      add_limited_test(${topic}/${name}/${workers} ${workers} ${program} ${name})
    endforeach()
  endforeach()
endfunction()

foreach(source ${test_sources})
  add_tests_in(${source} tine_tests 1 2 8 64)
endforeach()

set(servers_of_amqp rabbitmq)
set(servers_of_postgres postgres)
set(servers_of_redis redis)
get_property(adapters GLOBAL PROPERTY tine_adapters)
foreach(name ${adapters})
  add_executable(${name}_tests adapters/${name}_test.c)
  target_link_libraries(${name}_tests PRIVATE tine::${name} test_support)
  set(servers ${servers_of_${name}})
  add_tests_in(adapters/${name}_test.c ${name}_tests 1 8)
endforeach()
unset(servers)

if(TINE_BUILD_DEMOS)
  list(APPEND scripts demos servers)
endif()
if(CMAKE_CROSSCOMPILING)
  list(APPEND scripts compiler toolchain)
elseif(NOT TINE_SANITIZE)
  list(APPEND scripts checkers compiler docs package toolchain)
  if(TINE_BUILD_DEMOS)
    list(APPEND scripts clients long_demos)
  endif()
endif()
foreach(script ${scripts})
  set(file project/${script}_test.sh)
  find_tests(${file} "test_([a-z0-9_]+)\\(\\)")
  foreach(name ${names})
    add_limited_test(${topic}/${name} "" bash "${CMAKE_CURRENT_SOURCE_DIR}/${file}" ${name})
  endforeach()
endforeach()
