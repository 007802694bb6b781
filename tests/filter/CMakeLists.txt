latchbus_add_test(filter OPTIMISED
  event_test.cpp fuzz_test.cpp index_test.cpp language_test.cpp oracle.cpp program_test.cpp)

# The publishers' program has no public face, so its tests reach into the library's sources.
target_include_directories(filter_test PRIVATE ${PROJECT_SOURCE_DIR}/bus/src)
target_compile_definitions(filter_test PRIVATE LATCHBUS_EMULATED=$<BOOL:${CMAKE_CROSSCOMPILING}>)

# Never built. It tells clang-tidy how this file is compiled in a library without JSON.
add_library(json_left_out_for_lint OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bus/src/filter/json_left_out.cpp)
latchbus_configure_target(json_left_out_for_lint)
target_include_directories(json_left_out_for_lint PRIVATE $<TARGET_PROPERTY:latchbus,INCLUDE_DIRECTORIES>)
