target_sources(latchbus PRIVATE
  adoption.cpp
  attachment.cpp
  bus.cpp
  nodes.cpp
  services.cpp
  transactions.cpp
  room.cpp
  versions.cpp)
latchbus_compile_apart(bus.cpp)
