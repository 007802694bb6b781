# Read by find_package(latchbus). Defines latchbus::latchbus.
include(CMakeFindDependencyMacro)
find_dependency(Threads)

include("${CMAKE_CURRENT_LIST_DIR}/latchbusTargets.cmake")
