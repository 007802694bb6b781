target_sources(latchbus PRIVATE
  context.cpp
  measure.cpp
  room.cpp
  status.cpp
  store_link.cpp)
