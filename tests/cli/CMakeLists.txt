latchbus_add_test(cli
  ../field/environment.cpp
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
  program.cpp
  put_test.cpp
  scan_test.cpp
  stream_test.cpp
  sub_test.cpp
  transaction_test.cpp
  value_type_test.cpp
  version_test.cpp)
target_compile_definitions(cli_test PRIVATE
  LATCHBUS_PROGRAM="$<TARGET_FILE:latchbus_cli>"
  LATCHBUS_CLI_SOURCES="${PROJECT_SOURCE_DIR}/tools/cli")
target_link_libraries(cli_test PRIVATE latchbus_tools_common latchbus_bench_timing)
add_dependencies(cli_test latchbus_cli)
