# What `cmake --install` lays down, apart from the headers, which each layer installs. No installed
# file names the prefix, so the tree can be moved afterwards.
include(CMakePackageConfigHelpers)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/latchbus)
set(pkgconfig_directory ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(TARGETS latchbus EXPORT latchbusTargets
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT Unspecified
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/latchbus)

if(TARGET latchbus_cli)
  if(BUILD_SHARED_LIBS)
    file(RELATIVE_PATH library_from_program
      ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_property(TARGET latchbus_cli APPEND PROPERTY INSTALL_RPATH $ORIGIN/${library_from_program})
  endif()
  install(TARGETS latchbus_cli)
  install(FILES tools/cli/latchbus.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES tools/cli/completion.sh RENAME latchbus
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()

# A static library leaves it to its users to link simdjson.
set(users_link_simdjson FALSE)
set(simdjson_flags "")
if(LATCHBUS_JSON AND NOT BUILD_SHARED_LIBS)
  set(users_link_simdjson TRUE)
  get_target_property(simdjson_library simdjson::simdjson LOCATION)
  cmake_path(GET simdjson_library PARENT_PATH simdjson_directory)
  if(NOT simdjson_directory IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
    set(simdjson_flags " -L${simdjson_directory}")
  endif()
  string(APPEND simdjson_flags " -lsimdjson")
endif()

# The CMake package. Source written for a release compiles with every later one, whatever its number.
install(EXPORT latchbusTargets NAMESPACE latchbus:: DESTINATION ${package_directory})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/latchbusConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
configure_file(${CMAKE_CURRENT_LIST_DIR}/latchbusConfig.cmake.in
  ${PROJECT_BINARY_DIR}/latchbusConfig.cmake @ONLY)
install(FILES
  ${PROJECT_BINARY_DIR}/latchbusConfig.cmake
  ${PROJECT_BINARY_DIR}/latchbusConfigVersion.cmake
  DESTINATION ${package_directory})

# The pkg-config file.
file(RELATIVE_PATH headers_from_pkgconfig
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/latchbus.pc.in ${PROJECT_BINARY_DIR}/latchbus.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/latchbus.pc DESTINATION ${pkgconfig_directory})
