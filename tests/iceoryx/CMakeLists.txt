find_package(iceoryx_posh 2.0 CONFIG REQUIRED)
find_program(IOX_ROUDI iox-roudi)
if(NOT IOX_ROUDI)
  message(STATUS "Leaving out the tests of latchbus-iceoryx: iox-roudi was not found")
  return()
endif()

add_executable(iceoryx_peer peer.cpp)
latchbus_configure_target(iceoryx_peer)
target_link_libraries(iceoryx_peer PRIVATE iceoryx_posh::iceoryx_posh)

# A machine has one daemon, so these are one CTest test, whose cases run in turn.
add_executable(iceoryx_test bridge_test.cpp)
latchbus_configure_target(iceoryx_test)
latchbus_compile_unoptimised(iceoryx_test)
target_link_libraries(iceoryx_test PRIVATE latchbus_bridge_test_support)
target_compile_definitions(iceoryx_test PRIVATE
  IOX_ROUDI="${IOX_ROUDI}"
  SCHEMAS="${PROJECT_SOURCE_DIR}/tests/encodings/schemas"
  ICEORYX_PEER="$<TARGET_FILE:iceoryx_peer>"
  LATCHBUS_ICEORYX="$<TARGET_FILE:latchbus_iceoryx>")
add_dependencies(iceoryx_test iceoryx_peer latchbus_iceoryx)
add_test(NAME Iceoryx.AllInTurn COMMAND iceoryx_test)
set_tests_properties(Iceoryx.AllInTurn PROPERTIES LABELS iceoryx TIMEOUT 300)
