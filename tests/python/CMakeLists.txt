get_target_property(python latchbus_python LATCHBUS_INTERPRETER)
get_target_property(python_path latchbus_python LATCHBUS_PYTHONPATH)
latchbus_python_runs(${python} "import numpy, pytest" can_test)
if(NOT can_test)
  message(WARNING "Leaving out the Python module's tests: ${python} lacks NumPy or pytest")
  return()
endif()

add_executable(python_typed_peer typed_peer.cpp)
latchbus_configure_target(python_typed_peer)
target_link_libraries(python_typed_peer PRIVATE latchbus::latchbus)

add_library(python_suspension MODULE suspension.c)

set(environment
  PYTHONPATH=${python_path}
  PYTHONDONTWRITEBYTECODE=1
  PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
  CMAKE=${CMAKE_COMMAND}
  LATCHBUS_SUSPENSION=$<TARGET_FILE:python_suspension>
  LATCHBUS_TYPED_PEER=$<TARGET_FILE:python_typed_peer>)
if(TARGET latchbus_cli)
  list(APPEND environment LATCHBUS_PROGRAM=$<TARGET_FILE:latchbus_cli>)
endif()
if(TARGET example_camera)
  list(APPEND environment LATCHBUS_CAMERA=$<TARGET_FILE:example_camera>)
endif()
if(NOT LATCHBUS_PYTHON_INSTALL_DIR)
  list(APPEND environment LATCHBUS_BUILD=${PROJECT_BINARY_DIR})
endif()

set(names arrays batches liveliness map packaging poll services signals streams transactions types
  views waiting)
if(TARGET encodings_generated) # Then there is a protoc that can read the schemas.
  list(APPEND names protobuf)
endif()

foreach(name IN LISTS names)
  add_test(NAME Python.${name}
    COMMAND ${python} -m pytest -q -rs ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(Python.${name} PROPERTIES
    LABELS python TIMEOUT 300 ENVIRONMENT "${environment}")
endforeach()

latchbus_python_runs(${python} "import mypy" has_mypy)
if(has_mypy)
  add_test(NAME Python.stubs COMMAND ${python} -m mypy.stubtest
    --mypy-config-file pyproject.toml latchbus._native WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(Python.stubs PROPERTIES
    LABELS python TIMEOUT 300 ENVIRONMENT "${environment}")
endif()
