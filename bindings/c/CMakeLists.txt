latchbus_add_layers()
target_sources(latchbus PRIVATE
  src/bus.cpp
  src/call.cpp
  src/filters.cpp
  src/following.cpp
  src/messages.cpp
  src/nodes.cpp
  src/options.cpp
  src/publisher.cpp
  src/report.cpp
  src/services.cpp
  src/streams.cpp
  src/transactions.cpp
  src/types.cpp
  src/upkeep.cpp
  src/value.cpp
  src/versions.cpp)
target_compile_definitions(latchbus PRIVATE LATCHBUS_VERSION="${PROJECT_VERSION}")

# A C compiler that links the static library must be told of the C++ run-time.
get_target_property(linkage latchbus TYPE)
if(linkage STREQUAL "STATIC_LIBRARY")
  set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(FILTER runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|c\\+\\+abi|m)$")
  list(REMOVE_DUPLICATES runtime)
  foreach(library IN LISTS runtime)
    target_link_libraries(latchbus INTERFACE $<$<LINK_LANGUAGE:C>:${library}>)
    string(APPEND flags " -l${library}")
  endforeach()
  set(LATCHBUS_RUNTIME_FLAGS ${flags} PARENT_SCOPE)  # For the pkg-config file.
endif()
