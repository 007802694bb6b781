get_target_property(python latchbus_python LATCHBUS_INTERPRETER)

foreach(name blocks errors links)
  add_test(NAME Docs.${name}
    COMMAND ${python} -m pytest -q --tb=short ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
endforeach()

set(environment
  PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONDONTWRITEBYTECODE=1
  LATCHBUS_BUILD=${PROJECT_BINARY_DIR} CMAKE=${CMAKE_COMMAND} CMAKE_GENERATOR=${CMAKE_GENERATOR}
  CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER})
get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS docs TIMEOUT 300 ENVIRONMENT "${environment}")
