find_program(MOSQUITTO_BROKER mosquitto PATHS /usr/sbin /usr/local/sbin)
if(NOT MOSQUITTO_BROKER)
  message(STATUS "Leaving out the tests of latchbus-mqtt: mosquitto was not found")
  return()
endif()

latchbus_add_test(mqtt
  broker.cpp broker_test.cpp cluster_test.cpp defaults_test.cpp devices_test.cpp limits_test.cpp
  encodings_test.cpp link.cpp messages_test.cpp
  orders_test.cpp outage_test.cpp rabbit_cluster.cpp releases_test.cpp ring_test.cpp
  site.cpp stream_test.cpp transaction_test.cpp values_test.cpp)
target_link_libraries(mqtt_test PRIVATE latchbus_bridge_test_support latchbus_mosquitto)
target_compile_definitions(mqtt_test PRIVATE
  MOSQUITTO_BROKER="${MOSQUITTO_BROKER}"
  SCHEMAS="${PROJECT_SOURCE_DIR}/tests/encodings/schemas"
  LATCHBUS_CLI="$<TARGET_FILE:latchbus_cli>"
  LATCHBUS_MQTT="$<TARGET_FILE:latchbus_mqtt>")
add_dependencies(mqtt_test latchbus_cli latchbus_mqtt)
