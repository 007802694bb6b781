set(examples hello typed_values epoll changed watch_set changes_since latest versions maps job_queue
  planner stock_alerts transfers exactly_once)

function(add_example name source)
  add_executable(example_${name} ${source})
  latchbus_configure_target(example_${name})
  target_link_libraries(example_${name} PRIVATE latchbus::latchbus)
  # Parsing the header is most of an example's build.
  if(name STREQUAL "hello")
    target_precompile_headers(example_hello PRIVATE <latchbus/latchbus.hpp>)
  else()
    target_precompile_headers(example_${name} REUSE_FROM example_hello)
  endif()
endfunction()

foreach(name IN LISTS examples)
  add_example(${name} ${name}.cpp)
endforeach()
set(LATCHBUS_EXAMPLES ${examples} PARENT_SCOPE)  # Each gets a test.

add_example(camera camera/camera.cpp)  # Tested with its viewer, in tests/python.

# robot/ is a project of its own, which tests/docs builds. This gives clang-tidy its flags.
add_executable(example_robot EXCLUDE_FROM_ALL robot/controller.cpp robot/imu.cpp robot/lidar.cpp
  robot/main.cpp robot/planner.cpp robot/supervisor.cpp)
latchbus_configure_target(example_robot)
target_link_libraries(example_robot PRIVATE latchbus::latchbus)

add_subdirectory(demo)
