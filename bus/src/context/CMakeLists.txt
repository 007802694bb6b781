target_sources(latchbus PRIVATE
  context.cpp
  measure.cpp
  status.cpp
  store_link.cpp)
