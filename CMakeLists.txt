cmake_minimum_required(VERSION 3.22)
project(latchbus
  VERSION 0.2.0
  DESCRIPTION "A brokerless shared-memory bus for processes on one Linux machine"
  LANGUAGES CXX)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "latchbus runs on Linux only")
endif()

include(CMakeDependentOption)
include(GNUInstallDirs)

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests and the benchmarks" ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
endif()
option(LATCHBUS_BUILD_TOOLS "Build the command line" ${PROJECT_IS_TOP_LEVEL})
option(LATCHBUS_BUILD_EXAMPLES "Build the examples and the demo" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(LATCHBUS_BUILD_TESTS "Build the tests" ON
  "PROJECT_IS_TOP_LEVEL;BUILD_TESTING" OFF)
cmake_dependent_option(LATCHBUS_BUILD_BENCHMARKS "Build the benchmarks" ON
  "PROJECT_IS_TOP_LEVEL;BUILD_TESTING" OFF)
set(LATCHBUS_BUILD_PYTHON ${PROJECT_IS_TOP_LEVEL} CACHE STRING
  "Build the Python module: ON if Python's headers and pybind11 are found, REQUIRED, or OFF")
option(LATCHBUS_JSON "Let filters read JSON values, with simdjson" ON)
option(LATCHBUS_UNITY_BUILD "Compile the sources of each folder as one file" ON)
option(LATCHBUS_WERROR "Treat warnings as errors" OFF)

include(cmake/Targets.cmake)

find_package(Threads REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

add_library(latchbus)
add_library(latchbus::latchbus ALIAS latchbus)
latchbus_configure_target(latchbus)
# Both dependencies are used as headers alone, so users of the library need neither.
target_include_directories(latchbus SYSTEM PRIVATE ${Boost_INCLUDE_DIRS} ${XXHASH_INCLUDE_DIR})
target_link_libraries(latchbus PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
if(LATCHBUS_JSON)
  find_package(simdjson CONFIG)
  if(NOT simdjson_FOUND)
    message(FATAL_ERROR "Filters read JSON with simdjson, which was not found. "
      "Install it (libsimdjson-dev), or configure with -DLATCHBUS_JSON=OFF")
  endif()
  target_link_libraries(latchbus PRIVATE simdjson::simdjson)
endif()
if(BUILD_SHARED_LIBS)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/Exports.map)
  target_link_options(latchbus PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed)
  set_property(TARGET latchbus APPEND PROPERTY LINK_DEPENDS ${exports})
endif()
# Option structs grow and handles have inline parts, so the C++ ABI and the SONAME hold for one
# minor release. With no DEFINE_SYMBOL, static and shared builds compile alike.
set_target_properties(latchbus PROPERTIES
  DEFINE_SYMBOL ""
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_options(latchbus PRIVATE -fno-semantic-interposition)
add_subdirectory(store)
add_subdirectory(bus)
add_subdirectory(bindings/c)

if(LATCHBUS_BUILD_PYTHON)
  add_subdirectory(bindings/python)
endif()
if(LATCHBUS_BUILD_TOOLS)
  add_subdirectory(tools)
endif()
if(LATCHBUS_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(LATCHBUS_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(LATCHBUS_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()

include(cmake/Install.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Deb.cmake)
endif()
