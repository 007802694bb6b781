add_library(latchbus_test_support STATIC child.cpp scratch_bus.cpp)
latchbus_configure_target(latchbus_test_support)
target_include_directories(latchbus_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(latchbus_test_support PUBLIC latchbus::latchbus GTest::gmock GTest::gtest_main)
target_compile_definitions(latchbus_test_support PRIVATE
  LATCHBUS_EMULATED=$<BOOL:${CMAKE_CROSSCOMPILING}>)

latchbus_add_test(support child_test.cpp)
