latchbus_add_test(store hash_test.cpp heap_test.cpp topic_test.cpp)
target_include_directories(store_test SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
