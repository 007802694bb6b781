target_sources(latchbus PRIVATE
  claims.cpp
  history.cpp
  key.cpp
  key_moves.cpp
  key_order.cpp
  key_table.cpp
  name_index.cpp
  renumberings.cpp
  rules.cpp
  type_table.cpp)
