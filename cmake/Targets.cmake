# Gives a target of this project its language level and warnings. Programs land in bin/.
function(latchbus_configure_target target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow
    $<$<BOOL:${LATCHBUS_WERROR}>:-Werror>)
  # clang 19 warns of a deprecated call inside libstdc++ 12's own std::stable_sort.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  if(LATCHBUS_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    # Deferred, since a target may yet get more sources.
    cmake_language(EVAL CODE "cmake_language(DEFER CALL latchbus_group_by_folder ${target})")
  endif()
endfunction()

# Compiles a target's C++ files from each folder as one, which takes a third of the time. A file
# with flags of its own stays apart.
function(latchbus_group_by_folder target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  list(LENGTH sources count)
  if(count EQUAL 1)
    return()
  endif()
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# For files that inline all that they call, so that each sees only what is meant for its hot path.
# clang's sanitizers and linter save time without this. g++ needs it: even at -Og, it would inline
# the whole folder, for more than ten minutes.
function(latchbus_compile_apart)
  if(NOT LATCHBUS_JOIN_HOT_FILES)
    set_source_files_properties(${ARGN} TARGET_DIRECTORY latchbus PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endfunction()

# Adds the named folders of src/, and the public headers in include/, to the library.
function(latchbus_add_layers)
  foreach(layer IN LISTS ARGN)
    add_subdirectory(src/${layer})
  endforeach()
  target_include_directories(latchbus
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/src)
  install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endfunction()
