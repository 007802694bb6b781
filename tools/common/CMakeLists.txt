# What the tools share. It uses the public API alone, and is not installed.
find_package(absl CONFIG REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(nlohmann_json 3.10 CONFIG REQUIRED)

# nlohmann-json is slow to compile, so json.cpp alone includes it.
add_library(latchbus_tools_common STATIC
  array_json.cpp
  input_file.cpp
  json.cpp
  json_object.cpp
  json_path.cpp
  quantities.cpp
  schema_json.cpp
  stop_signal.cpp
  struct_json.cpp
  summary.cpp
  text.cpp
  unicode.cpp
  value_type.cpp)
latchbus_configure_target(latchbus_tools_common)
target_include_directories(latchbus_tools_common PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(latchbus_tools_common
  PUBLIC latchbus::latchbus
  PRIVATE absl::strings ICU::uc nlohmann_json::nlohmann_json)
