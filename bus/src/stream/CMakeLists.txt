target_sources(latchbus PRIVATE
  administration.cpp
  append.cpp
  backlog.cpp
  backup.cpp
  compaction.cpp
  consumer.cpp
  definitions.cpp
  durable_state.cpp
  early_writes.cpp
  inspection.cpp
  listener.cpp
  playback.cpp
  restoring.cpp
  rule_changes.cpp
  settings.cpp
  store_maintenance.cpp
  stream.cpp)
