latchbus_add_test(growth
  exact_counts_test.cpp holds_test.cpp idle_test.cpp memory_test.cpp patterns_test.cpp)
# These count instructions by tracing, which is no work for a sanitizer or an emulator.
if(NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  target_sources(growth_test PRIVATE instructions_test.cpp)
  target_link_options(growth_test PRIVATE LINKER:-z,now)
endif()
# Counting the holds of a lock takes knowing the layout.
target_include_directories(growth_test PRIVATE
  ${PROJECT_SOURCE_DIR}/store/src ${PROJECT_SOURCE_DIR}/bus/src)
