# An outside project that enables only C.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C)

find_package(latchbus 0.1 REQUIRED)

add_executable(consumer main.c)
target_link_libraries(consumer PRIVATE latchbus::latchbus)
