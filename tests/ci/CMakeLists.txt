get_target_property(python latchbus_python LATCHBUS_INTERPRETER)

add_test(NAME Ci.skips COMMAND ${python} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/test_skips.py)
set(environment PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONDONTWRITEBYTECODE=1
  CMAKE_GENERATOR=${CMAKE_GENERATOR} CXX=${CMAKE_CXX_COMPILER})
set_tests_properties(Ci.skips PROPERTIES LABELS ci TIMEOUT 300 ENVIRONMENT "${environment}")
