target_sources(latchbus PRIVATE
  administration.cpp
  adoption.cpp
  alarm.cpp
  appending.cpp
  compaction.cpp
  consumer.cpp
  definitions.cpp
  inspection.cpp
  ledger.cpp
  listener.cpp
  playback.cpp
  restoring.cpp
  settings.cpp
  store_link.cpp
  stream.cpp
  upkeep.cpp)
