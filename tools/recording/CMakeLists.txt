# A bus's updates as MCAP messages, and back. It uses the public API alone, and is not installed.
find_package(absl CONFIG REQUIRED)

add_library(latchbus_recording STATIC
  cdr.cpp
  form.cpp
  playlist.cpp
  recording.cpp
  ros_schema.cpp
  tensor_messages.cpp)
latchbus_configure_target(latchbus_recording)
target_compile_definitions(latchbus_recording PRIVATE LATCHBUS_RECORDING_VERSION="${PROJECT_VERSION}")
target_link_libraries(latchbus_recording PUBLIC latchbus_mcap latchbus_tools_common PRIVATE absl::strings)
