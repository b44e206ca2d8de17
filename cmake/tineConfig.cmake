# Defines tine::tine (the static library) and tine::shared. glibc 2.34 and later hold the thread
# and loader calls themselves, so hwloc is the only dependency.
include("${CMAKE_CURRENT_LIST_DIR}/FindTineHwloc.cmake")
if(NOT TineHwloc_FOUND)
  set(tine_FOUND FALSE)
  set(tine_NOT_FOUND_MESSAGE "tine needs hwloc")
  return()
endif()
include("${CMAKE_CURRENT_LIST_DIR}/tineTargets.cmake")
