target_sources(latchbus PRIVATE
  appending.cpp
  commit.cpp
  fast_path.cpp
  large_value.cpp
  publisher.cpp
  push.cpp
  retry.cpp
  struct_key.cpp
  write.cpp)
latchbus_compile_apart(commit.cpp publisher.cpp)
