include(uts_tree)
pkg_check_modules(png REQUIRED IMPORTED_TARGET libpng)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

add_library(demo_common STATIC common/demo.c)
target_include_directories(demo_common PUBLIC common)

function(demo name)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE tine::tine demo_common ${ARGN})
endfunction()

demo(compare uts_tree)
demo(fib)
demo(mandelbrot PkgConfig::png m)
demo(uts uts_tree)
demo(wordfreq PkgConfig::xxhash)
target_sources(wordfreq PRIVATE common/word_table.c)
