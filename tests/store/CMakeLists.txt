latchbus_add_test(store
  background_thread_test.cpp clock_test.cpp hash_test.cpp heap_test.cpp pages_test.cpp topic_test.cpp)
target_include_directories(store_test SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_include_directories(store_test PRIVATE ${PROJECT_SOURCE_DIR}/store/src)
