target_sources(latchbus PRIVATE
  bus_directory.cpp
  bus_files.cpp
  participants.cpp
  residency.cpp
  segment.cpp)
