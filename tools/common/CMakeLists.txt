# What the tools share. It uses the public API alone, and is not installed.
find_package(absl CONFIG REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(nlohmann_json 3.10 CONFIG REQUIRED)
find_package(Protobuf 3.21 REQUIRED)
# Its parser of .proto files is in libprotobuf, but Debian has the header in libprotoc-dev.
find_path(PROTOBUF_PARSER_INCLUDE_DIR google/protobuf/compiler/importer.h REQUIRED)
# FlatBuffers' own CMake package has had several names.
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/idl.h REQUIRED)
find_library(FLATBUFFERS_LIBRARY flatbuffers REQUIRED)

# nlohmann-json is slow to compile, so json.cpp alone includes it.
add_library(latchbus_tools_common STATIC
  array_json.cpp
  encoded/encoded_json.cpp
  encoded/flatbuffer.cpp
  encoded/flatbuffer_from_json.cpp
  encoded/flatbuffer_to_json.cpp
  encoded/protobuf.cpp
  encoded/protobuf_from_json.cpp
  encoded/protobuf_to_json.cpp
  encoded/reflection.cpp
  encoded/type_file.cpp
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
target_include_directories(latchbus_tools_common SYSTEM PRIVATE
  ${PROTOBUF_PARSER_INCLUDE_DIR} ${FLATBUFFERS_INCLUDE_DIR})
target_link_libraries(latchbus_tools_common
  PUBLIC latchbus::latchbus
  PRIVATE absl::strings ICU::uc nlohmann_json::nlohmann_json
    protobuf::libprotobuf ${FLATBUFFERS_LIBRARY})
