latchbus_add_test(arrays
  ../field/interposition.cpp
  allocation_test.cpp
  array_test.cpp
  encoded_test.cpp
  evolution_test.cpp
  tensor_test.cpp)
target_link_libraries(arrays_test PRIVATE ${CMAKE_DL_LIBS})

if(LATCHBUS_BUILD_TOOLS)
  latchbus_add_test(arrays_tools command_line_test.cpp fuzz_test.cpp)
  target_include_directories(arrays_tools_test PRIVATE ${PROJECT_SOURCE_DIR}/store/src)
  target_link_libraries(arrays_tools_test PRIVATE cli_test_program latchbus_tools_common)
endif()
