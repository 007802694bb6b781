# The timing code that `latchbus bench` shares with the benchmarks in bench/. It times two pinned
# processes beside the floor. It uses the public API alone, and is not installed.
add_library(latchbus_bench_timing STATIC
  process.cpp
  round_trips.cpp
  rounds.cpp
  timings.cpp)
latchbus_configure_target(latchbus_bench_timing)
target_include_directories(latchbus_bench_timing PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(latchbus_bench_timing PUBLIC latchbus::latchbus)
