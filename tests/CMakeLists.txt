pkg_check_modules(cunit REQUIRED IMPORTED_TARGET cunit)
find_package(TineHwloc REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */*_test.c */*_test.cpp)
add_executable(tine_tests support/coroutines.c support/system.c support/test.c support/work.c
               ${test_sources})
target_include_directories(tine_tests PRIVATE . ../runtime)
target_link_libraries(tine_tests PRIVATE tine::tine tine::hwloc PkgConfig::cunit m)
target_compile_options(tine_tests PRIVATE -frounding-math)
set_source_files_properties(task/macro_unoptimised_test.c PROPERTIES COMPILE_OPTIONS -O0)
if(TINE_SANITIZE)
  target_compile_definitions(tine_tests PRIVATE TESTS_SANITIZED)
endif()

# See support/system.c.
foreach(function malloc aligned_alloc madvise mmap mprotect pthread_create sched_getaffinity
                 pthread_setaffinity_np tine__cgroup_cpu_limit)
  target_link_options(tine_tests PRIVATE LINKER:--wrap=${function})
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

function(add_limited_test name workers)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120 ENVIRONMENT "TINE_WORKERS=${workers};${environment}")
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

foreach(source ${test_sources})
  find_tests(${source} "TEST_ONCE\\(([a-z0-9_]+)\\)")
  foreach(name ${names})
    add_limited_test(${topic}/${name} "" tine_tests ${name})
  endforeach()
  find_tests(${source} "TEST\\(([a-z0-9_]+)\\)")
  foreach(name ${names})
    foreach(workers 1 2 8 64)
      add_limited_test(${topic}/${name}/${workers} ${workers} tine_tests ${name})
    endforeach()
  endforeach()
endforeach()

if(TINE_BUILD_DEMOS)
  list(APPEND scripts demos)
endif()
if(NOT TINE_SANITIZE)
  list(APPEND scripts compiler docs package)
  if(TINE_BUILD_DEMOS)
    list(APPEND scripts long_demos)
  endif()
endif()
foreach(script ${scripts})
  set(file project/${script}_test.sh)
  find_tests(${file} "test_([a-z0-9_]+)\\(\\)")
  foreach(name ${names})
    add_limited_test(${topic}/${name} "" bash "${CMAKE_CURRENT_SOURCE_DIR}/${file}" ${name})
  endforeach()
endforeach()
