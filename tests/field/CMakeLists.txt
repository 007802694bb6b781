latchbus_add_test(field
  daemon_test.cpp
  damage_test.cpp
  files_test.cpp
  flood_test.cpp
  hot_calls_test.cpp
  interposition.cpp
  isolation_test.cpp
  lifetime_test.cpp
  limits_test.cpp
  peers_test.cpp
  residency_test.cpp
  threads_test.cpp)
# Damaging a bus takes knowing its layout.
target_include_directories(field_test PRIVATE
  ${PROJECT_SOURCE_DIR}/store/src ${PROJECT_SOURCE_DIR}/bus/src)
target_link_libraries(field_test PRIVATE ${CMAKE_DL_LIBS})
