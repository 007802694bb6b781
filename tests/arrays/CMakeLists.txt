latchbus_add_test(arrays
  ../field/interposition.cpp
  allocation_test.cpp
  array_test.cpp
  encoded_test.cpp
  evolution_test.cpp
  tensor_test.cpp)
target_link_libraries(arrays_test PRIVATE ${CMAKE_DL_LIBS})

if(LATCHBUS_BUILD_TOOLS)
  latchbus_add_test(arrays_tools ../cli/program.cpp command_line_test.cpp fuzz_test.cpp)
  target_compile_definitions(arrays_tools_test PRIVATE LATCHBUS_PROGRAM="$<TARGET_FILE:latchbus_cli>")
  target_include_directories(arrays_tools_test PRIVATE ${PROJECT_SOURCE_DIR}/store/src)
  target_link_libraries(arrays_tools_test PRIVATE latchbus_tools_common)
  add_dependencies(arrays_tools_test latchbus_cli)
endif()
