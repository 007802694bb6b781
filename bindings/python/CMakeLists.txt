include(Interpreter.cmake)

set(absence STATUS)
if(LATCHBUS_BUILD_PYTHON STREQUAL "REQUIRED")
  set(absence FATAL_ERROR)
endif()

latchbus_choose_python()
find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  message(${absence} "No Python module: the headers of Python 3.10 or later (python3-dev) are missing")
  return()
endif()

# Only the headers are wanted: pybind11's own rules would add slow link-time optimisation.
set(PYBIND11_NOPYTHON ON)
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
  OUTPUT_VARIABLE pybind11_of_python OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(pybind11 2.9 CONFIG QUIET HINTS ${pybind11_of_python})
if(NOT pybind11_FOUND)
  message(${absence} "No Python module: pybind11 2.9 or later (pybind11-dev) is missing")
  return()
endif()
message(STATUS "Building the Python module for ${Python_EXECUTABLE} (${Python_VERSION})")

set(package ${PROJECT_BINARY_DIR}/python/latchbus)
Python_add_library(latchbus_python MODULE WITH_SOABI
  native/buffers.cpp
  native/bus.cpp
  native/filters.cpp
  native/fork.cpp
  native/gil.cpp
  native/messages.cpp
  native/module.cpp
  native/nodes.cpp
  native/services.cpp
  native/transactions.cpp
  native/streams.cpp)
latchbus_configure_target(latchbus_python)
target_link_libraries(latchbus_python PRIVATE latchbus::latchbus pybind11::headers)
target_compile_definitions(latchbus_python PRIVATE LATCHBUS_VERSION="${PROJECT_VERSION}")
# This is glue, which takes far longer to compile at -O3. The library keeps its own level.
target_compile_options(latchbus_python PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
# Another module in the same process may have its own copy of the library, of another release.
target_link_options(latchbus_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(latchbus_python PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY $<1:${package}>
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  LATCHBUS_INTERPRETER ${Python_EXECUTABLE}
  LATCHBUS_PYTHONPATH ${PROJECT_BINARY_DIR}/python)

# Links complete the package in the build tree, where PYTHONPATH=BUILD/python finds it.
file(GLOB sources CONFIGURE_DEPENDS latchbus/*.py latchbus/*.pyi latchbus/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

set(LATCHBUS_PYTHON_INSTALL_DIR "" CACHE STRING
  "Where the Python package is installed; by default lib/pythonX.Y/site-packages of the prefix")
set(versioned lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
set(destination ${versioned}/site-packages/latchbus)
if(LATCHBUS_PYTHON_INSTALL_DIR)
  set(destination ${LATCHBUS_PYTHON_INSTALL_DIR}/latchbus)
endif()
if(BUILD_SHARED_LIBS)
  cmake_path(ABSOLUTE_PATH destination BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE full)
  file(RELATIVE_PATH library_from_module ${full} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET latchbus_python APPEND PROPERTY INSTALL_RPATH $ORIGIN/${library_from_module})
endif()
install(TARGETS latchbus_python DESTINATION ${destination} COMPONENT python)
install(FILES ${sources} DESTINATION ${destination} COMPONENT python)

# Debian's Python searches /usr/local's dist-packages, and not its site-packages.
if(NOT LATCHBUS_PYTHON_INSTALL_DIR)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import sysconfig; print(sysconfig.get_path('platlib'), end='')"
    OUTPUT_VARIABLE searched)
  install(CODE "
    set(link \"\$ENV{DESTDIR}${searched}/latchbus\")
    if(\"${searched}\" STREQUAL \"\${CMAKE_INSTALL_PREFIX}/${versioned}/dist-packages\"
       AND (IS_SYMLINK \"\${link}\" OR NOT EXISTS \"\${link}\"))
      message(STATUS \"Linking: \${link}\")
      file(MAKE_DIRECTORY \"\$ENV{DESTDIR}${searched}\")
      file(CREATE_LINK ../site-packages/latchbus \"\${link}\" SYMBOLIC)
      list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"${searched}/latchbus\")
    endif()" COMPONENT python)
endif()
