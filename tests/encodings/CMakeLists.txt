if(CMAKE_CROSSCOMPILING)
  return()
endif()
find_package(Protobuf 3.21 QUIET)
if(NOT Protobuf_FOUND)
  message(WARNING "Leaving out the tests of protobuf and FlatBuffers: protobuf 3.21 was not found")
  return()
endif()
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/idl.h REQUIRED)
find_library(FLATBUFFERS_LIBRARY flatbuffers REQUIRED)
find_program(FLATC flatc REQUIRED)

# Generated now, and not in the build, since clang-tidy needs the headers too.
set(schemas ${CMAKE_CURRENT_SOURCE_DIR}/schemas)
set(fresh ${CMAKE_CURRENT_BINARY_DIR}/fresh)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  schemas/legacy.proto schemas/lidar.fbs schemas/robot.proto)
file(MAKE_DIRECTORY ${fresh} ${generated})
execute_process(COMMAND ${Protobuf_PROTOC_EXECUTABLE} --cpp_out=${fresh} legacy.proto robot.proto
  WORKING_DIRECTORY ${schemas} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${FLATC} --cpp --bfbs-gen-embed -o ${fresh} lidar.fbs
  WORKING_DIRECTORY ${schemas} COMMAND_ERROR_IS_FATAL ANY)
file(GLOB names RELATIVE ${fresh} ${fresh}/*)
foreach(name IN LISTS names)
  file(COPY_FILE ${fresh}/${name} ${generated}/${name} ONLY_IF_DIFFERENT)
endforeach()

add_library(encodings_generated STATIC ${generated}/legacy.pb.cc ${generated}/robot.pb.cc)
target_compile_features(encodings_generated PUBLIC cxx_std_20)
target_compile_options(encodings_generated PRIVATE -O0 -fno-sanitize=undefined)
target_include_directories(encodings_generated SYSTEM PUBLIC ${generated} ${FLATBUFFERS_INCLUDE_DIR})
target_link_libraries(encodings_generated PUBLIC protobuf::libprotobuf ${FLATBUFFERS_LIBRARY})

latchbus_add_test(encodings typed_test.cpp types.cpp versions_test.cpp)
target_link_libraries(encodings_test PRIVATE encodings_generated)
if(LATCHBUS_BUILD_TOOLS)
  target_sources(encodings_test PRIVATE
    ../cli/program.cpp commands_test.cpp json_test.cpp output_test.cpp)
  target_compile_definitions(encodings_test PRIVATE
    LATCHBUS_PROGRAM="$<TARGET_FILE:latchbus_cli>" SCHEMAS="${schemas}")
  target_link_libraries(encodings_test PRIVATE latchbus_tools_common)
  add_dependencies(encodings_test latchbus_cli)
endif()
