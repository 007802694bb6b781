if(NOT TARGET latchbus_mcap)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tools/mcap format)
endif()

# cdr.cpp needs none of the tools' libraries, so the sanitizers can have it too.
latchbus_add_test(mcap
  ${PROJECT_SOURCE_DIR}/tools/recording/cdr.cpp
  cdr_test.cpp
  damage_test.cpp
  format_test.cpp)
target_link_libraries(mcap_test PRIVATE latchbus_mcap)
