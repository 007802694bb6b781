# Each folder was frozen by its release. docs/compatibility.md says when a program may be edited.
get_target_property(python latchbus_python LATCHBUS_INTERPRETER)
get_target_property(python_path latchbus_python LATCHBUS_PYTHONPATH)

foreach(release 0.1 0.2)
  set(folder ${CMAKE_CURRENT_SOURCE_DIR}/${release})
  string(REPLACE . _ stem compatibility_${release})
  set(run ${CMAKE_CURRENT_SOURCE_DIR}/with_store.sh ${folder}/store.tar.gz)

  foreach(source write_store.cpp read_store.cpp cpp_api.cpp c_api.c)
    cmake_path(GET source STEM name)
    add_executable(${stem}_${name} ${folder}/${source})
    latchbus_configure_target(${stem}_${name})
    # A later release may deprecate a name.
    target_compile_options(${stem}_${name} PRIVATE -O0 -Wno-deprecated-declarations)
    target_link_libraries(${stem}_${name} PRIVATE latchbus::latchbus)
  endforeach()
  # As if it had been compiled then, and met this library now.
  add_executable(${stem}_c_abi ${folder}/c_api.c)
  latchbus_configure_target(${stem}_c_abi)
  target_include_directories(${stem}_c_abi BEFORE PRIVATE ${folder}/include)
  target_link_libraries(${stem}_c_abi PRIVATE latchbus::latchbus)

  set(suite Release${release})
  add_test(NAME ${suite}.StoreIsReadAndCarriedOn COMMAND ${run} $<TARGET_FILE:${stem}_read_store>)
  add_test(NAME ${suite}.StoreIsWrittenAlike COMMAND ${run} sh -c "rm -r store && \"$0\" && \"$1\""
    $<TARGET_FILE:${stem}_write_store> $<TARGET_FILE:${stem}_read_store>)
  add_test(NAME ${suite}.CppProgramWorks COMMAND ${run} $<TARGET_FILE:${stem}_cpp_api>)
  add_test(NAME ${suite}.CProgramWorks COMMAND ${run} $<TARGET_FILE:${stem}_c_api>)
  add_test(NAME ${suite}.CProgramWorksWithItsOwnHeader COMMAND ${run} $<TARGET_FILE:${stem}_c_abi>)
  add_test(NAME ${suite}.CHeaderHasOnlyGrown COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/c_header_test.py
    ${CMAKE_C_COMPILER} ${folder}/include ${PROJECT_SOURCE_DIR}/bindings/c/include)
  add_test(NAME ${suite}.PythonProgramWorks COMMAND ${run} ${python} -B ${folder}/python_api.py)
  add_test(NAME ${suite}.ShellScriptWorks COMMAND ${run} ${folder}/command_line.sh)
endforeach()

# Types that 0.1 described in less detail, or under another name.
add_executable(compatibility_0_1_types 0.1_types/read_store.cpp)
latchbus_configure_target(compatibility_0_1_types)
target_compile_options(compatibility_0_1_types PRIVATE -O0)
target_link_libraries(compatibility_0_1_types PRIVATE latchbus::latchbus)
add_test(NAME Release0.1.StoredTypesAreReadAndPublishedAgain
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with_store.sh ${CMAKE_CURRENT_SOURCE_DIR}/0.1_types/store.tar.gz
    $<TARGET_FILE:compatibility_0_1_types>)

add_test(NAME Upgrade.TakesARunningBusOfTheFirstRelease
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with_store.sh ${CMAKE_CURRENT_SOURCE_DIR}/0.1/store.tar.gz
    ${CMAKE_CURRENT_SOURCE_DIR}/upgrade_test.sh)

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS compatibility TIMEOUT 120 SKIP_RETURN_CODE 77
  ENVIRONMENT PYTHONPATH=${python_path}
  ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin)

# For whoever makes a release: writes its store, and copies its C headers.
string(REPLACE . _ writer compatibility_${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}_write_store)
if(TARGET ${writer})
  add_custom_target(freeze_release COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/freeze.sh $<TARGET_FILE:${writer}>
    ${CMAKE_CURRENT_SOURCE_DIR}/${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} VERBATIM)
endif()
