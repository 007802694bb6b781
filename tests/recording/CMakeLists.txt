latchbus_add_test(recording
  foxglove_test.cpp
  play_test.cpp
  record_test.cpp)
target_compile_definitions(recording_test PRIVATE
  LATCHBUS_FOXGLOVE_SCRIPTS="${CMAKE_CURRENT_SOURCE_DIR}/foxglove"
  LATCHBUS_FOXGLOVE_PACKAGES="${PROJECT_SOURCE_DIR}/build/foxglove")
target_link_libraries(recording_test PRIVATE cli_test_program latchbus_recording)
