find_package(iceoryx_posh 2.0 CONFIG QUIET)
if(NOT iceoryx_posh_FOUND)
  message(STATUS "Leaving out latchbus-iceoryx: libiceoryx-posh-dev was not found")
  return()
endif()

# iceoryx's headers are slow to compile, so ports.cpp alone includes them.
latchbus_add_bridge(iceoryx
  daemon.cpp inbound.cpp main.cpp names.cpp options.cpp outbound.cpp ports.cpp)
target_link_libraries(latchbus_iceoryx PRIVATE iceoryx_posh::iceoryx_posh)
