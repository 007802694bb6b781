latchbus_add_layer(
  attachment.cpp
  audience.cpp
  bus.cpp
  changes.cpp
  check.cpp
  collector.cpp
  commit.cpp
  compare.cpp
  content.cpp
  expiry.cpp
  housekeeping.cpp
  key_template.cpp
  lane.cpp
  listing.cpp
  measure.cpp
  outcome.cpp
  publisher.cpp
  quota.cpp
  reader.cpp
  receiver.cpp
  screen.cpp
  seat.cpp
  selector.cpp
  shortcut.cpp
  soundness.cpp
  subscriber.cpp
  subscriber_table.cpp
  subscription.cpp
  value.cpp
  versions.cpp
  wake.cpp
  watch_set.cpp
  watcher.cpp
  write.cpp
  writers.cpp)
# These inline all that they call, so each must see only what is meant for its hot path.
set_source_files_properties(
  src/bus.cpp src/commit.cpp src/publisher.cpp src/reader.cpp src/receiver.cpp
  src/subscriber.cpp src/value.cpp
  TARGET_DIRECTORY latchbus PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_subdirectory(src/filter)
add_subdirectory(src/stream)
