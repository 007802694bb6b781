latchbus_add_test(room
  fragmentation_test.cpp
  large_values_test.cpp
  trim_test.cpp)
