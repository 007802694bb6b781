target_sources(latchbus PRIVATE
  diff.cpp
  diff_search.cpp
  key_template.cpp
  remembered_types.cpp
  schema.cpp
  schema_codec.cpp
  topic.cpp
  type_name.cpp)
