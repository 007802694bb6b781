target_sources(latchbus PRIVATE
  ack_table.cpp
  catalog.cpp
  disk.cpp
  log.cpp
  log_cursor.cpp
  log_files.cpp
  log_recovery.cpp
  log_segment.cpp
  log_writer.cpp
  remembered_store.cpp
  retention.cpp
  salvage.cpp
  store.cpp
  store_clock.cpp
  store_lock.cpp
  stored_types.cpp)
