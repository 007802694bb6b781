target_sources(latchbus PRIVATE
  call.cpp
  client.cpp
  endpoint.cpp
  inspection.cpp
  mailbox.cpp
  payload.cpp
  request.cpp
  server.cpp
  service_table.cpp)
