target_sources(latchbus PRIVATE
  history.cpp
  key.cpp
  key_order.cpp
  key_table.cpp
  name_index.cpp
  rules.cpp
  type_table.cpp)
