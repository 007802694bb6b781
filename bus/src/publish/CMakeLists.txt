target_sources(latchbus PRIVATE
  appending.cpp
  commit.cpp
  counter.cpp
  fast_path.cpp
  held_bias.cpp
  large_value.cpp
  group_publisher.cpp
  logged_path.cpp
  publisher.cpp
  push.cpp
  retry.cpp
  struct_key.cpp
  transaction.cpp
  transaction_commit.cpp
  transaction_logs.cpp
  transaction_push.cpp
  transaction_repair.cpp
  write.cpp)
latchbus_compile_apart(commit.cpp publisher.cpp)
