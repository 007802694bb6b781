target_sources(latchbus PRIVATE
  background_thread.cpp
  backoff.cpp
  clock.cpp
  error.cpp
  file.cpp
  fork_delay.cpp
  hash.cpp
  lock_file.cpp
  pages.cpp
  thread_numbers.cpp)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  target_sources(latchbus PRIVATE hash_avx2.cpp hash_avx512.cpp)
  set_property(SOURCE hash_avx2.cpp hash_avx512.cpp TARGET_DIRECTORY latchbus PROPERTY
    SKIP_PRECOMPILE_HEADERS ON)
  set_property(SOURCE hash_avx2.cpp TARGET_DIRECTORY latchbus PROPERTY COMPILE_OPTIONS -mavx2)
  # g++ 12 warns of its own intrinsics.
  set_property(SOURCE hash_avx512.cpp TARGET_DIRECTORY latchbus PROPERTY COMPILE_OPTIONS
    -mavx512f $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized>
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()
