find_package(CLI11 2.1 CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(ICU REQUIRED COMPONENTS i18n uc)
set(CURSES_NEED_WIDE ON)
find_package(Curses REQUIRED)

# CLI11 is slow to compile, so arguments.cpp alone includes it.
add_executable(latchbus_cli
  arguments.cpp
  bench_command.cpp
  bus_commands.cpp
  call_command.cpp
  columns.cpp
  commands.cpp
  durable_commands.cpp
  field_reader.cpp
  follow.cpp
  graph.cpp
  hash_list.cpp
  hints.cpp
  import/cell.cpp
  import/csv_export.cpp
  import/csv_header.cpp
  import/csv_rows.cpp
  import/csv_table.cpp
  import/journal.cpp
  import/json_lines.cpp
  import/json_objects.cpp
  import/progress.cpp
  import/rehearsal.cpp
  input.cpp
  job.cpp
  json_changes.cpp
  json_members.cpp
  line_reader.cpp
  main.cpp
  map_commands.cpp
  metrics.cpp
  node_commands.cpp
  option_values.cpp
  output.cpp
  play_command.cpp
  playback/controls.cpp
  playback/file_info.cpp
  playback/republisher.cpp
  put_command.cpp
  record_commands.cpp
  replay_command.cpp
  scan_commands.cpp
  status_line.cpp
  store_commands.cpp
  stream_commands.cpp
  stream_format.cpp
  struct_changes.cpp
  sub_command.cpp
  top/key_sweep.cpp
  top/monitor.cpp
  top/overview.cpp
  top/period_sampler.cpp
  top/plot.cpp
  top/screen.cpp
  top/table.cpp
  top_command.cpp
  transaction_commands.cpp
  transfer_commands.cpp
  value_format.cpp
  version_commands.cpp
  wall_time.cpp)
latchbus_configure_target(latchbus_cli)
target_compile_definitions(latchbus_cli PRIVATE LATCHBUS_CLI_VERSION="${PROJECT_VERSION}")
target_link_libraries(latchbus_cli PRIVATE
  latchbus_tools_common latchbus_bench_timing
  absl::strings absl::time CLI11::CLI11 ICU::i18n ICU::uc ${CURSES_LIBRARIES})
target_link_libraries(latchbus_cli PRIVATE latchbus_recording absl::str_format)
target_include_directories(latchbus_cli PRIVATE .)
target_include_directories(latchbus_cli SYSTEM PRIVATE ${CURSES_INCLUDE_DIRS})
set_target_properties(latchbus_cli PROPERTIES OUTPUT_NAME latchbus)
