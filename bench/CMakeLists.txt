find_package(benchmark CONFIG QUIET)
find_package(nlohmann_json 3.10 CONFIG QUIET)
if(NOT benchmark_FOUND OR NOT nlohmann_json_FOUND)
  message(STATUS "Leaving out the benchmarks: libbenchmark-dev or nlohmann-json3-dev was not found")
  return()
endif()

if(NOT TARGET latchbus_bench_timing)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tools/bench_timing bench_timing)
endif()

add_executable(latchbus_benchmarks
  main.cpp
  targets.cpp
  filters/change_rows.cpp
  filters/clusters.cpp
  filters/indexed.cpp
  filters/plain_loop.cpp
  filters/rtree.cpp
  filters/workload.cpp
  filters/workload_rows.cpp
  growth/idle.cpp
  growth/rows.cpp
  keys/changed.cpp
  keys/get.cpp
  keys/memory.cpp
  keys/population.cpp
  keys/watch_set.cpp
  publish/fans.cpp
  publish/neighbours.cpp
  publish/random_keys.cpp
  publish/sleepers.cpp
  push/rows.cpp
  python/rows.cpp
  reader/rows.cpp
  real_time/load.cpp
  real_time/rows.cpp
  recording/rows.cpp
  round_trip/array_rows.cpp
  round_trip/call_rows.cpp
  room/rows.cpp
  round_trip/figures.cpp
  round_trip/latchbus_rows.cpp
  round_trip/peer_rows.cpp
  round_trip/sleeping_rows.cpp
  round_trip/throughput_rows.cpp
  streams/beside_camera.cpp
  streams/rows.cpp
  support/plot.cpp
  support/rows.cpp
  support/scratch.cpp
  support/server.cpp
  transactions/rows.cpp
  transports/boost.cpp
  transports/latchbus.cpp
  transports/socket.cpp
  transports/transports.cpp
  ways/ways.cpp)
latchbus_configure_target(latchbus_benchmarks)
target_include_directories(latchbus_benchmarks PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(latchbus_benchmarks SYSTEM PRIVATE ${Boost_INCLUDE_DIRS})
target_link_libraries(latchbus_benchmarks
  PRIVATE latchbus_bench_timing benchmark::benchmark nlohmann_json::nlohmann_json)

# Each peer is optional. Without it, its rows are still listed, and say why they are skipped.
find_package(iceoryx_posh 2.0 CONFIG QUIET)
if(iceoryx_posh_FOUND)
  target_sources(latchbus_benchmarks PRIVATE transports/iceoryx.cpp transports/roudi.cpp)
  target_link_libraries(latchbus_benchmarks PRIVATE iceoryx_posh::iceoryx_posh)
else()
  message(STATUS "Benchmarks leave out iceoryx: libiceoryx-posh-dev was not found")
endif()

find_package(aeron CONFIG QUIET)
find_program(AERON_DRIVER aeronmd HINTS ${aeron_DIR}/../../../bin)
if(aeron_FOUND AND AERON_DRIVER)
  set(aeron_usable TRUE)
  target_sources(latchbus_benchmarks PRIVATE push/aeron.cpp)
  target_link_libraries(latchbus_benchmarks PRIVATE aeron::aeron_static)
  set_property(SOURCE push/aeron.cpp PROPERTY COMPILE_DEFINITIONS AERON_DRIVER="${AERON_DRIVER}")
else()
  message(STATUS "Benchmarks leave out Aeron: its CMake package or aeronmd was not found")
endif()

find_path(ZEROMQ_INCLUDE_DIR zmq.h)
find_library(ZEROMQ_LIBRARY zmq)
if(ZEROMQ_INCLUDE_DIR AND ZEROMQ_LIBRARY)
  set(zeromq_found TRUE)
  target_sources(latchbus_benchmarks PRIVATE transports/zeromq.cpp)
  target_include_directories(latchbus_benchmarks SYSTEM PRIVATE ${ZEROMQ_INCLUDE_DIR})
  target_link_libraries(latchbus_benchmarks PRIVATE ${ZEROMQ_LIBRARY})
else()
  message(STATUS "Benchmarks leave out ZeroMQ: libzmq3-dev was not found")
endif()

find_path(HIREDIS_INCLUDE_DIR hiredis/hiredis.h)
find_library(HIREDIS_LIBRARY hiredis)
if(HIREDIS_INCLUDE_DIR AND HIREDIS_LIBRARY)
  set(hiredis_found TRUE)
  target_sources(latchbus_benchmarks PRIVATE keys/redis.cpp streams/redis_queue.cpp)
  target_include_directories(latchbus_benchmarks SYSTEM PRIVATE ${HIREDIS_INCLUDE_DIR})
  target_link_libraries(latchbus_benchmarks PRIVATE ${HIREDIS_LIBRARY})
else()
  message(STATUS "Benchmarks leave out Redis: libhiredis-dev was not found")
endif()

find_path(LMDB_INCLUDE_DIR lmdb.h)
find_library(LMDB_LIBRARY lmdb)
if(LMDB_INCLUDE_DIR AND LMDB_LIBRARY)
  set(lmdb_found TRUE)
  target_sources(latchbus_benchmarks PRIVATE keys/lmdb.cpp streams/lmdb_log.cpp)
  target_include_directories(latchbus_benchmarks SYSTEM PRIVATE ${LMDB_INCLUDE_DIR})
  target_link_libraries(latchbus_benchmarks PRIVATE ${LMDB_LIBRARY})
else()
  message(STATUS "Benchmarks leave out LMDB: liblmdb-dev was not found")
endif()

if(TARGET latchbus_python)
  add_dependencies(latchbus_benchmarks latchbus_python)
  get_target_property(python latchbus_python LATCHBUS_INTERPRETER)
  get_target_property(python_path latchbus_python LATCHBUS_PYTHONPATH)
endif()
set_source_files_properties(python/rows.cpp PROPERTIES COMPILE_DEFINITIONS
  "BENCH_PYTHON=\"${python}\";BENCH_PYTHONPATH=\"${python_path}\";BENCH_PYTHON_SCRIPT=\"${CMAKE_CURRENT_SOURCE_DIR}/python/round_trip.py\"")

if(TARGET latchbus_cli)
  add_dependencies(latchbus_benchmarks latchbus_cli)
  set(command_line $<TARGET_FILE:latchbus_cli>)
endif()
set_property(SOURCE recording/rows.cpp PROPERTY COMPILE_DEFINITIONS BENCH_COMMAND_LINE="${command_line}")

find_program(MOSQUITTO_BROKER mosquitto PATHS /usr/sbin /usr/local/sbin)
if(TARGET latchbus_mqtt AND MOSQUITTO_BROKER)
  target_sources(latchbus_benchmarks PRIVATE mqtt/parts.cpp mqtt/rows.cpp)
  target_link_libraries(latchbus_benchmarks PRIVATE latchbus_mosquitto)
  set_property(SOURCE mqtt/parts.cpp PROPERTY COMPILE_DEFINITIONS
    MOSQUITTO_BROKER="${MOSQUITTO_BROKER}" LATCHBUS_MQTT="$<TARGET_FILE:latchbus_mqtt>")
  add_dependencies(latchbus_benchmarks latchbus_mqtt)
else()
  target_sources(latchbus_benchmarks PRIVATE mqtt/absent.cpp)
  message(STATUS "Benchmarks leave out MQTT: latchbus-mqtt is not built, or mosquitto was not found")
endif()

target_compile_definitions(latchbus_benchmarks PRIVATE
  BENCH_HAS_AERON=$<BOOL:${aeron_usable}>
  BENCH_HAS_ICEORYX=$<BOOL:${iceoryx_posh_FOUND}>
  BENCH_HAS_ZEROMQ=$<BOOL:${zeromq_found}>
  BENCH_HAS_REDIS=$<BOOL:${hiredis_found}>
  BENCH_HAS_LMDB=$<BOOL:${lmdb_found}>)
