target_sources(latchbus PRIVATE
  appending.cpp
  commit.cpp
  fan_out.cpp
  fast_path.cpp
  key_template.cpp
  publisher.cpp
  retry.cpp
  write.cpp)
latchbus_compile_apart(commit.cpp publisher.cpp)
