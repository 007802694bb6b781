function(latchbus_add_package_test name script)
  add_test(NAME Package.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script}_test.sh ${ARGN})
endfunction()

latchbus_add_package_test(ServesOutsideProgramsAfterBeingMoved installed
  ${PROJECT_BINARY_DIR} ${PROJECT_VERSION})

# The matrix, which runs with $LATCHBUS_TORTURE. Its last three compile the library once each.
if(TARGET latchbus_python)
  get_target_property(python latchbus_python LATCHBUS_INTERPRETER)
  latchbus_add_package_test(DebOfThisBuildHasItsDependencies deb built ${PROJECT_BINARY_DIR})
  latchbus_add_package_test(DebOfThePresetIsHardenedAndServesShared deb preset)
  latchbus_add_package_test(SourcesServeAProjectBuiltWithClang embedded)
  latchbus_add_package_test(WheelBuildsFromACheckoutGitOrAnSdist wheel)
endif()

# The flags go along since a library built with some links only with the same.
set(environment
  CMAKE=${CMAKE_COMMAND} CPACK=${CMAKE_CPACK_COMMAND} CMAKE_GENERATOR=${CMAKE_GENERATOR}
  CC=${CMAKE_C_COMPILER} CFLAGS=${CMAKE_C_FLAGS} CXX=${CMAKE_CXX_COMPILER} CXXFLAGS=${CMAKE_CXX_FLAGS}
  PYTHON=${python})
get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS package TIMEOUT 900 SKIP_RETURN_CODE 77
  ENVIRONMENT "${environment}")
