# Run by cpack between installing and packing: moves files to where Debian expects them.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

# Code from these packages' headers is compiled in, and their licences ask to go along.
set(compiled_in
  libabsl-dev libboost-dev libcli11-dev libflatbuffers-dev libicu-dev libprotobuf-dev libxxhash-dev
  nlohmann-json3-dev pybind11-dev)

function(latchbus_lay_out root package)
  file(GLOB module ${root}/lib/python3.*/site-packages/latchbus)
  if(module)
    file(MAKE_DIRECTORY ${root}/lib/python3/dist-packages)
    file(RENAME ${module} ${root}/lib/python3/dist-packages/latchbus)
    cmake_path(SET versioned NORMALIZE ${module}/../..)
    file(REMOVE_RECURSE ${versioned})
  endif()

  file(GLOB pages ${root}/share/man/man1/*.1)
  if(pages)
    execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
  endif()

  set(copyright ${root}/share/doc/${package}/copyright)
  file(REMOVE ${root}/share/doc/latchbus/LICENSE)
  file(WRITE ${copyright} "latchbus is under the Apache License, Version 2.0, whose text is in\n"
    "/usr/share/common-licenses/Apache-2.0.\n")
  foreach(other IN LISTS compiled_in)
    if(EXISTS /usr/share/doc/${other}/copyright)
      file(READ /usr/share/doc/${other}/copyright notice)
      file(APPEND ${copyright} "\n==== It may include code from ${other} ====\n\n${notice}")
    endif()
  endforeach()

  # Whatever the umask was.
  execute_process(COMMAND chmod -R u=rwX,go=rX ${root} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

set(staging ${CPACK_TEMPORARY_DIRECTORY})
set(prefix ${CPACK_PACKAGING_INSTALL_PREFIX})
if(CPACK_DEB_COMPONENT_INSTALL)
  latchbus_lay_out(${staging}/main${prefix} latchbus)
  latchbus_lay_out(${staging}/runtime${prefix} ${CPACK_DEBIAN_RUNTIME_PACKAGE_NAME})
else()
  latchbus_lay_out(${staging}${prefix} latchbus)
endif()
