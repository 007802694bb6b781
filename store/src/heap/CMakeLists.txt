target_sources(latchbus PRIVATE
  chunks.cpp
  hazard_pointers.cpp
  heap.cpp
  label_tree.cpp
  pattern_index.cpp
  pattern_list.cpp
  setup_lock.cpp
  trimming.cpp
  slice.cpp)
