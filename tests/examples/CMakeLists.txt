foreach(name IN LISTS LATCHBUS_EXAMPLES)
  add_test(NAME Example.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/example_test.sh
    $<TARGET_FILE:example_${name}> ${CMAKE_CURRENT_SOURCE_DIR}/expected/${name}.txt)
endforeach()

foreach(case RecoversFromTheKill LeavesNothingAfterCtrlC FitsIn64Megabytes)
  add_test(NAME Demo.${case}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/demo_test.sh $<TARGET_FILE:latchbus_demo> ${case})
endforeach()

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS examples TIMEOUT 120 SKIP_RETURN_CODE 77)
