latchbus_add_test(service
  calls_test.cpp damage_test.cpp deaths_test.cpp overload_test.cpp sharing_test.cpp storm_test.cpp
  types_test.cpp)
# Damaging a bus takes knowing its layout.
target_include_directories(service_test PRIVATE
  ${PROJECT_SOURCE_DIR}/store/src ${PROJECT_SOURCE_DIR}/bus/src)
