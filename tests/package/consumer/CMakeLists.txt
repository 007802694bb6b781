# An outside project. It finds an installed latchbus, unless it is told where the sources are.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(SUBDIRECTORY)
  add_subdirectory(${SUBDIRECTORY} _deps/latchbus-build)
elseif(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(latchbus GIT_REPOSITORY ${GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(latchbus)
else()
  find_package(latchbus 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE latchbus::latchbus)
target_compile_options(consumer PRIVATE -Wall -Wextra -Wpedantic -Werror)
