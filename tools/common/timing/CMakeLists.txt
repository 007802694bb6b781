# Times two pinned processes beside the floor, for `latchbus bench` and for the benchmarks. It uses
# the public API alone, and is not installed.
add_library(latchbus_timing STATIC
  process.cpp
  recording.cpp
  round_trips.cpp
  rounds.cpp)
latchbus_configure_target(latchbus_timing)
target_include_directories(latchbus_timing PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(latchbus_timing PUBLIC latchbus::latchbus)
