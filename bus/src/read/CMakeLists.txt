target_sources(latchbus PRIVATE
  changes.cpp
  compare.cpp
  content.cpp
  listing.cpp
  reader.cpp
  together.cpp
  value.cpp
  watch_set.cpp
  watcher.cpp)
latchbus_compile_apart(reader.cpp value.cpp)
