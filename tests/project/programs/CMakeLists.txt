# A user's project that compiles tine's sources with its own flags, for toolchain_test.sh.
cmake_minimum_required(VERSION 3.22)
project(programs C)

add_subdirectory(../../.. tine)
foreach(kind static shared)
  add_executable(migrate_${kind} migrate.c)
  target_link_libraries(migrate_${kind} PRIVATE tine_${kind})
endforeach()
