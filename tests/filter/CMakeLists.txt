latchbus_add_test(filter OPTIMISED
  event_test.cpp fuzz_test.cpp index_test.cpp language_test.cpp oracle.cpp program_test.cpp)

# The publishers' program has no public face, so its tests reach into the library's sources.
target_include_directories(filter_test PRIVATE ${PROJECT_SOURCE_DIR}/bus/src)
target_compile_definitions(filter_test PRIVATE LATCHBUS_EMULATED=$<BOOL:${CMAKE_CROSSCOMPILING}>)
