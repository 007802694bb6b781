# What the bridges share. It is built only for a bridge whose dependency is present.
find_package(CLI11 2.1 CONFIG REQUIRED)
add_library(latchbus_bridge STATIC EXCLUDE_FROM_ALL
  command_line.cpp health.cpp options.cpp program.cpp state_bus.cpp)
latchbus_configure_target(latchbus_bridge)
target_compile_definitions(latchbus_bridge PRIVATE LATCHBUS_BRIDGE_VERSION="${PROJECT_VERSION}")
target_link_libraries(latchbus_bridge PUBLIC latchbus_tools_common Threads::Threads PRIVATE CLI11::CLI11)

# Adds and installs the program latchbus-NAME, as the target latchbus_NAME.
function(latchbus_add_bridge name)
  add_executable(latchbus_${name} ${ARGN})
  latchbus_configure_target(latchbus_${name})
  target_link_libraries(latchbus_${name} PRIVATE latchbus_bridge)
  set_target_properties(latchbus_${name} PROPERTIES OUTPUT_NAME latchbus-${name})
  if(BUILD_SHARED_LIBS)
    file(RELATIVE_PATH library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_property(TARGET latchbus_${name} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${library})
  endif()
  install(TARGETS latchbus_${name})
endfunction()
