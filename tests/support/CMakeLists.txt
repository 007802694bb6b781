add_library(latchbus_test_support STATIC child.cpp environment.cpp scratch_bus.cpp thrown.cpp)
latchbus_configure_target(latchbus_test_support)
target_compile_options(latchbus_test_support PRIVATE -Og ${fewer_checks})
target_include_directories(latchbus_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(latchbus_test_support PUBLIC latchbus::latchbus GTest::gmock GTest::gtest_main)
target_compile_definitions(latchbus_test_support PRIVATE
  LATCHBUS_EMULATED=$<BOOL:${CMAKE_CROSSCOMPILING}>)

add_library(latchbus_test_headers OBJECT precompiled.cpp)
latchbus_configure_target(latchbus_test_headers)
target_compile_options(latchbus_test_headers PRIVATE -O0 ${fewer_checks})
target_link_libraries(latchbus_test_headers PRIVATE latchbus_test_support)
target_precompile_headers(latchbus_test_headers PRIVATE
  scratch_bus.hpp child.hpp <fstream> <map> <random> <set> <thread>)

latchbus_add_test(support child_test.cpp thrown_test.cpp)
