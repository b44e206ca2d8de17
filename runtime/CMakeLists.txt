find_package(TineHwloc REQUIRED)

add_library(tine_objects OBJECT
  base/die.c
  os/cgroup.c os/cpu_${CMAKE_SYSTEM_PROCESSOR}.S os/fault.c os/guard.c os/parker.c os/poller.c
  os/process.c os/program.c os/request.c os/scratch.c os/signals.c os/socket.c os/stack_memory.c
  os/strand.c os/system.c os/thread.c os/topology.c
  parts/backlog.c parts/crew.c parts/deque.c parts/idle.c parts/lane.c parts/spinlock.c
  parts/stack.c parts/table.c parts/task.c parts/timers.c
  sched/agenda.c sched/await.c sched/coroutine.c sched/fiber.c sched/guest.c sched/locals.c
  sched/monitor.c sched/placement.c sched/pool.c sched/quick.c sched/scheduler.c sched/scope.c
  sched/search.c sched/settings.c sched/turn.c sched/wait.c sched/wake.c sched/worker.c
  task/for.c task/fork.c task/loop.c task/reduce.c task/tiles.c
  sync/async.c sync/barrier.c sync/channel.c sync/derived.c sync/future.c sync/generator.c
  sync/latch.c sync/mutex.c sync/scope.c sync/select.c sync/semaphore.c sync/time.c
  io/address.c io/blocking.c io/child.c io/close.c io/connect.c io/descriptor.c io/fd_wait.c
  io/listen.c io/operation.c io/reader.c io/serve.c io/signals.c io/transfer.c
  algorithm/carriers.c algorithm/filter.c algorithm/graph.c algorithm/graph_run.c
  algorithm/graph_text.c algorithm/heap_sort.c algorithm/merge_sort.c algorithm/pipeline.c
  algorithm/presorted.c algorithm/radix_sort.c algorithm/scan.c algorithm/sort.c algorithm/tally_sort.c
  flow/batch.c flow/buffer.c flow/bus.c flow/consumer.c flow/courier.c flow/executor.c
  flow/flat_map.c flow/hop.c flow/junction.c flow/outbox.c flow/parallel_map.c flow/publish.c
  flow/queue.c flow/ring.c flow/routes.c flow/runner.c flow/service.c flow/sources.c flow/stall.c
  flow/stream.c flow/submit.c flow/subscription.c)
set_target_properties(tine_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(tine_objects PRIVATE . ../include)
target_link_libraries(tine_objects PRIVATE tine::hwloc)
# A project that embeds tine and names no build type still gets an optimised runtime.
target_compile_options(tine_objects PRIVATE -fno-semantic-interposition $<$<CONFIG:>:-O2>)
# Users zero the opaque words of a lock, and the library reads them as its own fields.
target_compile_options(tine_objects PRIVATE -fno-strict-aliasing)

add_library(tine_static STATIC $<TARGET_OBJECTS:tine_objects>)
add_library(tine_shared SHARED $<TARGET_OBJECTS:tine_objects>)
foreach(library tine_static tine_shared)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME tine)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE tine::hwloc)
  # Without probes, a frame wider than the guard lands in the next coroutine's stack.
  target_compile_options(${library} INTERFACE $<$<COMPILE_LANGUAGE:C,CXX>:-fstack-clash-protection>)
endforeach()
set_target_properties(tine_static PROPERTIES EXPORT_NAME tine)
set_target_properties(tine_shared PROPERTIES EXPORT_NAME shared
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(tine_shared PRIVATE
  "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/tine.map" LINKER:-Bsymbolic-functions)
add_library(tine::tine ALIAS tine_static)
add_library(tine::shared ALIAS tine_shared)

add_subdirectory(adapters)
