find_path(MOSQUITTO_INCLUDE_DIR mqtt_protocol.h)
find_library(MOSQUITTO_LIBRARY mosquitto)
find_package(OpenSSL QUIET)
if(NOT MOSQUITTO_INCLUDE_DIR OR NOT MOSQUITTO_LIBRARY OR NOT OpenSSL_FOUND)
  message(STATUS "Leaving out latchbus-mqtt: libmosquitto-dev or libssl-dev was not found")
  return()
endif()

add_library(latchbus_mosquitto INTERFACE)
target_include_directories(latchbus_mosquitto SYSTEM INTERFACE ${MOSQUITTO_INCLUDE_DIR})
target_link_libraries(latchbus_mosquitto INTERFACE ${MOSQUITTO_LIBRARY})

# All but `main`, so that the crash tests can single-step it.
add_library(latchbus_mqtt_parts STATIC
  bridge.cpp
  bypass.cpp
  client/connection.cpp
  client/connection_setup.cpp
  client/fetcher.cpp
  client/wire.cpp
  envelope.cpp
  keys/index.cpp
  keys/index_writer.cpp
  keys/mirror_in.cpp
  keys/mirror_out.cpp
  keys/roots.cpp
  keys/stamp.cpp
  keys/stamp_table.cpp
  keys/synchroniser.cpp
  options.cpp
  peers.cpp
  routes.cpp
  session.cpp
  streams/position.cpp
  streams/position_store.cpp
  streams/receiver.cpp
  streams/remote_receiver.cpp
  streams/sender.cpp
  write_intent.cpp)
latchbus_configure_target(latchbus_mqtt_parts)
target_link_libraries(latchbus_mqtt_parts PUBLIC latchbus_bridge latchbus_mosquitto OpenSSL::SSL)

latchbus_add_bridge(mqtt main.cpp)
target_link_libraries(latchbus_mqtt PRIVATE latchbus_mqtt_parts)
