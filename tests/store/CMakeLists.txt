latchbus_add_test(store topic_test.cpp)
