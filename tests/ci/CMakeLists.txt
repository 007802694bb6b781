get_target_property(python latchbus_python LATCHBUS_INTERPRETER)

add_test(NAME Ci.skips COMMAND ${python} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/test_skips.py)
add_test(NAME Ci.packages COMMAND ${python} -m pytest -q -rs ${CMAKE_CURRENT_SOURCE_DIR}/test_packages.py)
set(environment PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONDONTWRITEBYTECODE=1
  CMAKE_GENERATOR=${CMAKE_GENERATOR} CXX=${CMAKE_CXX_COMPILER})
set_tests_properties(Ci.skips Ci.packages PROPERTIES LABELS ci TIMEOUT 300 ENVIRONMENT "${environment}")
