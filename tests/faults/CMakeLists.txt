latchbus_add_test(faults
  clock_test.cpp
  damage_test.cpp
  disk_history.cpp
  full_disk_test.cpp
  interposition.cpp
  power_test.cpp
  refusal_test.cpp
  transaction_power_test.cpp)
target_include_directories(faults_test SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(faults_test PRIVATE ${CMAKE_DL_LIBS})
