# Chooses the Python to build for, unless Python_EXECUTABLE names one. A machine often has several,
# and the first on PATH need not be the one that the system's packages serve. So the order is: an
# active environment's; then PATH's or the system's, whichever first has headers and NumPy; then
# whichever first has headers.

function(latchbus_python_runs python program result)
  execute_process(COMMAND ${python} -c "${program}" RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  string(COMPARE EQUAL "${status}" 0 runs)
  set(${result} ${runs} PARENT_SCOPE)
endfunction()

function(latchbus_choose_python)
  if(Python_EXECUTABLE OR Python_ROOT_DIR OR DEFINED ENV{VIRTUAL_ENV} OR DEFINED ENV{CONDA_PREFIX})
    return()
  endif()
  find_program(on_path python3 NO_CACHE)
  set(has_headers "import os, sys, sysconfig; assert sys.version_info >= (3, 10)
os.stat(sysconfig.get_path('include') + '/Python.h')")
  foreach(also "import numpy" "")
    foreach(python ${on_path} /usr/bin/python3)
      latchbus_python_runs(${python} "${has_headers}\n${also}" suits)
      if(suits)
        # A launcher, such as pyenv's, may stand for another interpreter in another directory.
        execute_process(COMMAND ${python} -c "import sys; print(sys.executable, end='')"
          OUTPUT_VARIABLE real)
        set(Python_EXECUTABLE ${real} CACHE FILEPATH "The Python that the module is built for")
        return()
      endif()
    endforeach()
  endforeach()
endfunction()
