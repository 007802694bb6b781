latchbus_add_test(faults
  ../field/environment.cpp
  clock_test.cpp
  damage_test.cpp
  disk_history.cpp
  interposition.cpp
  power_test.cpp
  refusal_test.cpp)
target_include_directories(faults_test SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(faults_test PRIVATE ${CMAKE_DL_LIBS})
# Optimising these would double the time that they take to compile, and gain little.
target_compile_options(faults_test PRIVATE -O0)
