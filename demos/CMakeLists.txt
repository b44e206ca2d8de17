include(uts_tree)
pkg_check_modules(png REQUIRED IMPORTED_TARGET libpng)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

add_library(demo_common STATIC common/demo.c)
target_include_directories(demo_common PUBLIC common)

# Debian ships llhttp only as source, in node-llhttp. It is built as it is, without our warnings.
find_path(LLHTTP_SOURCE_DIR llhttp.c PATH_SUFFIXES llhttp PATHS /usr/share REQUIRED)
find_path(LLHTTP_INCLUDE_DIR llhttp.h PATH_SUFFIXES llhttp PATHS /usr/share/include REQUIRED)
add_library(llhttp STATIC ${LLHTTP_SOURCE_DIR}/api.c ${LLHTTP_SOURCE_DIR}/http.c
            ${LLHTTP_SOURCE_DIR}/llhttp.c)
set_target_properties(llhttp PROPERTIES COMPILE_OPTIONS -w)
target_include_directories(llhttp SYSTEM PUBLIC ${LLHTTP_INCLUDE_DIR})

add_library(http STATIC common/async_request.c common/http_request.c common/http.c)
target_link_libraries(http PUBLIC tine::tine demo_common PRIVATE llhttp)

function(demo name)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE tine::tine demo_common ${ARGN})
endfunction()

demo(compare uts_tree)
demo(echo_server)
demo(fib)
demo(heartbeat)
demo(http_server http)
demo(mandelbrot PkgConfig::png m)
demo(sieve)
demo(tea)
demo(uts uts_tree)
demo(walk)
demo(wordfreq PkgConfig::xxhash)
target_sources(wordfreq PRIVATE common/word_table.c)
