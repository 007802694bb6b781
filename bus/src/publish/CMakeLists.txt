target_sources(latchbus PRIVATE
  appending.cpp
  commit.cpp
  fan_out.cpp
  fast_path.cpp
  publisher.cpp
  retry.cpp
  struct_key.cpp
  write.cpp)
latchbus_compile_apart(commit.cpp publisher.cpp)
