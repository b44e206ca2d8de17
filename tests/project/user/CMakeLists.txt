# A user's project, which package_test.sh builds outside the tree.
cmake_minimum_required(VERSION 3.22)
project(user C)

if(TINE_URL)
  include(FetchContent)
  FetchContent_Declare(tine GIT_REPOSITORY "${TINE_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(tine)
else()
  find_package(tine 0.1 REQUIRED)
endif()

add_executable(with_static main.c)
target_link_libraries(with_static PRIVATE tine::tine)
add_executable(with_shared main.c)
target_link_libraries(with_shared PRIVATE tine::shared)
