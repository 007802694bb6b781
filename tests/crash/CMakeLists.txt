latchbus_add_test(crash OPTIMISED
  explore.cpp scenario.cpp victim.cpp witnesses.cpp
  group_test.cpp interleaving_test.cpp joining_test.cpp lifetime_test.cpp liveliness_test.cpp
  publisher_filters_test.cpp readers_test.cpp room_test.cpp service_test.cpp store_test.cpp
  transaction_test.cpp writers_test.cpp)
# Some scenes must see where a subscriber's memory lies, or a writer's clock.
target_include_directories(crash_test PRIVATE
  ${PROJECT_SOURCE_DIR}/store/src ${PROJECT_SOURCE_DIR}/bus/src)
# Otherwise each child would be single-stepped through the dynamic linker as well.
target_link_options(crash_test PRIVATE LINKER:-z,now)
target_link_libraries(crash_test PRIVATE ${CMAKE_DL_LIBS})

if(TARGET latchbus_mqtt_parts)
  target_sources(crash_test PRIVATE mqtt_test.cpp)
  target_link_libraries(crash_test PRIVATE latchbus_mqtt_parts)
endif()
