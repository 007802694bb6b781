target_sources(latchbus PRIVATE
  diff.cpp
  diff_search.cpp
  key_template.cpp
  schema.cpp
  topic.cpp)
