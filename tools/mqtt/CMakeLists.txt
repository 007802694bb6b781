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
  connection.cpp
  envelope.cpp
  fetcher.cpp
  forwarder.cpp
  index.cpp
  mirror_in.cpp
  mirror_out.cpp
  options.cpp
  stamp_table.cpp
  synchroniser.cpp)
latchbus_configure_target(latchbus_mqtt_parts)
target_link_libraries(latchbus_mqtt_parts PUBLIC latchbus_bridge latchbus_mosquitto OpenSSL::SSL)

latchbus_add_bridge(mqtt main.cpp)
target_link_libraries(latchbus_mqtt PRIVATE latchbus_mqtt_parts)
