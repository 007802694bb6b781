target_sources(latchbus PRIVATE
  channel_maintenance.cpp
  check.cpp
  collector.cpp
  duty.cpp
  defragmenter.cpp
  expiry.cpp
  maintainer.cpp
  maintenance.cpp)
