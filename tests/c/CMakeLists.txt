add_executable(c_test
  main.c map_test.c messages_test.c following_test.c liveliness_test.c poll_test.c services_test.c
  stream_test.c transaction_test.c types_test.c cpp_peer.cpp)
latchbus_configure_target(c_test)
set_target_properties(c_test PROPERTIES C_STANDARD 11 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF)
target_compile_definitions(c_test PRIVATE $<$<COMPILE_LANGUAGE:C>:_XOPEN_SOURCE=700>)
target_link_libraries(c_test PRIVATE latchbus::latchbus)

foreach(suite Map Messages Following Liveliness Poll Services Streams Transactions Types)
  add_test(NAME C.${suite} COMMAND c_test ${suite})
  set_tests_properties(C.${suite} PROPERTIES LABELS c TIMEOUT 300)
endforeach()
