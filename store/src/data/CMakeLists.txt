target_sources(latchbus PRIVATE
  compatibility.cpp
  conversion.cpp
  diff.cpp
  diff_search.cpp
  flatbuffer_rules.cpp
  key_template.cpp
  pattern_set.cpp
  protobuf_rules.cpp
  remembered_types.cpp
  schema.cpp
  schema_codec.cpp
  tensor_layout.cpp
  topic.cpp
  type_name.cpp
  value_rule.cpp)
