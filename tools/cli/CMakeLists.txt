find_package(CLI11 2.1 CONFIG REQUIRED)
find_package(nlohmann_json 3.10 CONFIG REQUIRED)

# CLI11 and nlohmann-json are slow to compile, so each is included by one file alone.
add_executable(latchbus_cli
  arguments.cpp
  bus_commands.cpp
  hash_list.cpp
  input.cpp
  json_changes.cpp
  json_object.cpp
  main.cpp
  map_commands.cpp
  output.cpp
  quantities.cpp
  scan_commands.cpp
  struct_changes.cpp
  sub_command.cpp
  text.cpp
  unicode.cpp
  value_format.cpp
  version_commands.cpp)
latchbus_configure_target(latchbus_cli)
target_compile_definitions(latchbus_cli PRIVATE LATCHBUS_CLI_VERSION="${PROJECT_VERSION}")
target_link_libraries(latchbus_cli
  PRIVATE latchbus::latchbus CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(latchbus_cli PROPERTIES OUTPUT_NAME latchbus)
