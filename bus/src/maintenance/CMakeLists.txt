target_sources(latchbus PRIVATE
  check.cpp
  collector.cpp
  expiry.cpp
  maintainer.cpp
  maintenance.cpp)
