latchbus_add_test(diff compactness_test.cpp encoding_test.cpp)
