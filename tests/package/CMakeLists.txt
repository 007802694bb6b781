if(BUILD_SHARED_LIBS)
  set(other_linkage -DBUILD_SHARED_LIBS=OFF)
else()
  set(other_linkage -DBUILD_SHARED_LIBS=ON)
endif()

add_test(NAME Package.ServesAnOutsideProgramAfterBeingMoved
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package_test.sh installed ${PROJECT_BINARY_DIR})
add_test(NAME Package.BuildsWithPlainCMakeAndTheOtherLinkage
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package_test.sh fresh ${PROJECT_SOURCE_DIR} ${other_linkage}
    -DLATCHBUS_BUILD_TOOLS=${LATCHBUS_BUILD_TOOLS} -DLATCHBUS_BUILD_PYTHON=${LATCHBUS_BUILD_PYTHON})

# The flags go along because a library built with a sanitizer links only with one.
get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS package TIMEOUT 300 SKIP_RETURN_CODE 77
  ENVIRONMENT "CMAKE=${CMAKE_COMMAND};CC=${CMAKE_C_COMPILER};CFLAGS=${CMAKE_C_FLAGS};CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
