latchbus_add_test(stream
  ../crash/victim.cpp
  attaching_test.cpp
  backup_test.cpp
  durable_test.cpp
  stored_keys_test.cpp
  stream_test.cpp)
