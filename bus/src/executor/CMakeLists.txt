target_sources(latchbus PRIVATE
  executor.cpp
  loop.cpp
  sources.cpp
  wake_group.cpp)
