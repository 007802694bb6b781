latchbus_add_test(service
  calls_test.cpp deaths_test.cpp overload_test.cpp sharing_test.cpp types_test.cpp)
