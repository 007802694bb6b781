if(LATCHBUS_BUILD_TOOLS)
  latchbus_add_test(encodings_cli ../cli/program.cpp output_test.cpp)
  target_compile_definitions(encodings_cli_test PRIVATE
    LATCHBUS_PROGRAM="$<TARGET_FILE:latchbus_cli>")
  target_link_libraries(encodings_cli_test PRIVATE latchbus_tools_common)
  add_dependencies(encodings_cli_test latchbus_cli)
endif()
