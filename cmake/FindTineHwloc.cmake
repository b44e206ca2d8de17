# hwloc ships no CMake package, and tine's build does not need pkg-config. The names carry a prefix
# so that they cannot clash with a module of the project that uses tine.
find_path(TineHwloc_INCLUDE_DIR hwloc.h)
find_library(TineHwloc_LIBRARY hwloc)
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(TineHwloc
  REQUIRED_VARS TineHwloc_LIBRARY TineHwloc_INCLUDE_DIR
  REASON_FAILURE_MESSAGE "tine needs hwloc 2.5 or later (on Debian and Ubuntu, libhwloc-dev)")

if(TineHwloc_FOUND AND NOT TARGET tine::hwloc)
  add_library(tine::hwloc UNKNOWN IMPORTED)
  set_target_properties(tine::hwloc PROPERTIES
    IMPORTED_LOCATION "${TineHwloc_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${TineHwloc_INCLUDE_DIR}")
endif()
