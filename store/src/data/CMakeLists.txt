target_sources(latchbus PRIVATE
  diff.cpp
  diff_search.cpp
  schema.cpp
  topic.cpp)
