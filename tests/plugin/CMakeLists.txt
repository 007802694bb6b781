add_library(test_plugin MODULE plugin.cpp)
latchbus_configure_target(test_plugin)
target_link_libraries(test_plugin PRIVATE latchbus::latchbus)
# Without these, g++'s unique symbols would keep the plugin loaded whatever the library did.
target_link_options(test_plugin PRIVATE LINKER:--exclude-libs,ALL)
target_compile_options(test_plugin PRIVATE -O0 $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)

latchbus_add_test(plugin plugin_test.cpp)
add_dependencies(plugin_test test_plugin)
target_compile_definitions(plugin_test PRIVATE LATCHBUS_TEST_PLUGIN="$<TARGET_FILE:test_plugin>")
target_link_libraries(plugin_test PRIVATE ${CMAKE_DL_LIBS})
