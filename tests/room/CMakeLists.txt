latchbus_add_test(room
  large_values_test.cpp)
