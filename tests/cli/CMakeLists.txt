add_library(cli_test_program STATIC program.cpp)
latchbus_configure_target(cli_test_program)
latchbus_compile_unoptimised(cli_test_program)
target_compile_definitions(cli_test_program PUBLIC LATCHBUS_PROGRAM="$<TARGET_FILE:latchbus_cli>")
target_link_libraries(cli_test_program PUBLIC latchbus_test_support)
add_dependencies(cli_test_program latchbus_cli)

latchbus_add_test(cli
  bench_test.cpp
  bus_test.cpp
  call_test.cpp
  common_test.cpp
  consume_test.cpp
  csv_test.cpp
  import_test.cpp
  inspect_test.cpp
  limits_test.cpp
  manual_test.cpp
  map_test.cpp
  nodes_test.cpp
  put_test.cpp
  scan_test.cpp
  stream_test.cpp
  sub_test.cpp
  transaction_test.cpp
  value_type_test.cpp
  version_test.cpp)
target_compile_definitions(cli_test PRIVATE LATCHBUS_CLI_SOURCES="${PROJECT_SOURCE_DIR}/tools/cli")
target_link_libraries(cli_test PRIVATE cli_test_program latchbus_tools_common latchbus_bench_timing)
