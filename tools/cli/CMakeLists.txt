find_package(CLI11 2.1 CONFIG REQUIRED)

# CLI11 is slow to compile, so arguments.cpp alone includes it.
add_executable(latchbus_cli
  arguments.cpp
  bus_commands.cpp
  hash_list.cpp
  input.cpp
  json_changes.cpp
  main.cpp
  map_commands.cpp
  output.cpp
  scan_commands.cpp
  struct_changes.cpp
  sub_command.cpp
  value_format.cpp
  version_commands.cpp)
latchbus_configure_target(latchbus_cli)
target_compile_definitions(latchbus_cli PRIVATE LATCHBUS_CLI_VERSION="${PROJECT_VERSION}")
target_link_libraries(latchbus_cli PRIVATE latchbus_tools_common CLI11::CLI11)
set_target_properties(latchbus_cli PROPERTIES OUTPUT_NAME latchbus)
