target_sources(latchbus PRIVATE
  attribute_names.cpp
  event.cpp
  expansion.cpp
  field_access.cpp
  filter.cpp
  filter_index.cpp
  lexer.cpp
  parser.cpp
  point.cpp
  program.cpp
  record.cpp
  value_set.cpp)

if(LATCHBUS_JSON)
  target_sources(latchbus PRIVATE json.cpp)
else()
  target_sources(latchbus PRIVATE json_left_out.cpp)
endif()
