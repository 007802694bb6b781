# A project of its own, for an installed latchbus. docs/tutorial.md walks through it.
cmake_minimum_required(VERSION 3.22)
project(robot LANGUAGES CXX)

find_package(latchbus REQUIRED)

add_executable(robot controller.cpp imu.cpp lidar.cpp main.cpp planner.cpp supervisor.cpp)
target_link_libraries(robot PRIVATE latchbus::latchbus)
set_target_properties(robot PROPERTIES UNITY_BUILD ON)  # The compiler then reads the headers once.
