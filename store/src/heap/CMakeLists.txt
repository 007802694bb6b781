target_sources(latchbus PRIVATE
  chunks.cpp
  hazard_pointers.cpp
  heap.cpp
  pattern_list.cpp
  setup_lock.cpp)
