# The demos and the benchmarks walk the same trees.
if(NOT TARGET uts_tree)
  pkg_check_modules(nettle REQUIRED IMPORTED_TARGET GLOBAL nettle)
  add_library(uts_tree STATIC "${PROJECT_SOURCE_DIR}/demos/common/uts_tree.c")
  target_include_directories(uts_tree PUBLIC "${PROJECT_SOURCE_DIR}/demos/common")
  target_link_libraries(uts_tree PRIVATE PkgConfig::nettle m)
endif()
