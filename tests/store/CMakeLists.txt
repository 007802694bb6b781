latchbus_add_test(store heap_test.cpp topic_test.cpp)
