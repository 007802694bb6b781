set(LATCHBUS_GOOGLETEST_SOURCES "" CACHE PATH "Build GoogleTest from here, as a cross-build must")
if(LATCHBUS_GOOGLETEST_SOURCES)
  set(INSTALL_GTEST OFF CACHE BOOL "Install GoogleTest with latchbus")
  add_subdirectory(${LATCHBUS_GOOGLETEST_SOURCES} googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest REQUIRED)
endif()
include(GoogleTest)

add_subdirectory(support)

# A test program whose cases each become a CTest test, labelled with the program's name.
function(latchbus_add_test name)
  add_executable(${name}_test ${ARGN})
  latchbus_configure_target(${name}_test)
  target_link_libraries(${name}_test PRIVATE latchbus_test_support)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES LABELS ${name} TIMEOUT 300)
endfunction()

add_subdirectory(store)
add_subdirectory(diff)
add_subdirectory(bus)
add_subdirectory(filter)
add_subdirectory(crash)
add_subdirectory(storm)
add_subdirectory(field)
if(LATCHBUS_BUILD_TOOLS)
  add_subdirectory(cli)
endif()

# These run programs from shell scripts, which know nothing of an emulator.
if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(models)
  add_subdirectory(package)
  if(LATCHBUS_BUILD_EXAMPLES)
    add_subdirectory(examples)
  endif()
endif()
