target_sources(latchbus PRIVATE
  attribute_names.cpp
  drift.cpp
  event.cpp
  expansion.cpp
  field_access.cpp
  filter.cpp
  filter_index.cpp
  forest.cpp
  forest_match.cpp
  index_state.cpp
  index_upkeep.cpp
  lexer.cpp
  model.cpp
  parser.cpp
  planner.cpp
  point.cpp
  predicate.cpp
  predicate_table.cpp
  program.cpp
  row_group.cpp
  row_group_pool.cpp
  sampler.cpp
  scale.cpp
  scan.cpp
  splitter.cpp
  value_set.cpp)

if(LATCHBUS_JSON)
  target_sources(latchbus PRIVATE json.cpp json_repair.cpp)
else()
  target_sources(latchbus PRIVATE json_left_out.cpp)
endif()
