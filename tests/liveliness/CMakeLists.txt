latchbus_add_test(liveliness
  deadline_test.cpp
  executor_test.cpp
  nodes_test.cpp
  writer_lost_test.cpp
  ../field/interposition.cpp)
target_link_libraries(liveliness_test PRIVATE ${CMAKE_DL_LIBS})
