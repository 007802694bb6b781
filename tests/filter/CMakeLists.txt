latchbus_add_test(filter language_test.cpp)
