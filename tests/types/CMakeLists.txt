latchbus_add_test(types
  description_test.cpp
  identity_test.cpp)

if(CMAKE_CROSSCOMPILING OR CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  return()
endif()

# Only these tests need Eigen and a second compiler, so the others can be built without.
find_package(Eigen3 3.3 CONFIG QUIET)
find_program(LATCHBUS_TEST_GXX NAMES g++)
find_program(LATCHBUS_TEST_CLANGXX NAMES clang++-19 clang++)
if(NOT (Eigen3_FOUND AND LATCHBUS_TEST_GXX AND LATCHBUS_TEST_CLANGXX))
  add_test(NAME Compilers.NeedEigenAndBothCompilers COMMAND sh -c "exit 77")
  set_tests_properties(Compilers.NeedEigenAndBothCompilers PROPERTIES LABELS types SKIP_RETURN_CODE 77)
  return()
endif()
target_sources(types_test PRIVATE eigen_test.cpp)
target_link_libraries(types_test PRIVATE Eigen3::Eigen)

# One source, built by each compiler, whichever builds the project. clang goes without RTTI, since
# types get their names in another way then.
set(flags -std=c++20 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror
  -I${PROJECT_SOURCE_DIR}/store/include -I${PROJECT_SOURCE_DIR}/bus/include)
set(gxx ${LATCHBUS_TEST_GXX} ${flags})
set(clangxx ${LATCHBUS_TEST_CLANGXX} ${flags} -fno-rtti)

# Never built. It tells clang-tidy how the peer is compiled.
add_library(types_peer_for_lint OBJECT EXCLUDE_FROM_ALL peer.cpp)
set_target_properties(types_peer_for_lint PROPERTIES UNITY_BUILD OFF)
target_link_libraries(types_peer_for_lint PRIVATE latchbus::latchbus)

foreach(compiler gxx clangxx)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/peer_${compiler}.o)
  add_custom_command(OUTPUT ${object}
    COMMAND ${${compiler}} -fPIC -MD -MF ${object}.d -c ${CMAKE_CURRENT_SOURCE_DIR}/peer.cpp -o ${object}
    DEPENDS peer.cpp DEPFILE ${object}.d VERBATIM)
  add_executable(types_peer_${compiler} ${object})
  set_target_properties(types_peer_${compiler} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(types_peer_${compiler} PRIVATE latchbus::latchbus)
  add_test(NAME Compilers.AFieldThatPointsIsRefusedByName.${compiler}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/refusal_test.sh ${${compiler}})
endforeach()
add_test(NAME Compilers.OneSourceGivesOneType
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compilers_test.sh
    $<TARGET_FILE:types_peer_gxx> $<TARGET_FILE:types_peer_clangxx>)

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS types TIMEOUT 300)
