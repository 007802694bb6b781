latchbus_add_test(bus model_test.cpp)
