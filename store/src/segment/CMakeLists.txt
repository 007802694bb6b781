target_sources(latchbus PRIVATE
  bus_directory.cpp
  bus_files.cpp
  death_watch.cpp
  participants.cpp
  residency.cpp
  segment.cpp)
