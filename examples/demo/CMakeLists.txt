add_executable(latchbus_demo
  camera.cpp controller.cpp main.cpp monitor.cpp plant.cpp plot.cpp process.cpp)
latchbus_configure_target(latchbus_demo)
target_link_libraries(latchbus_demo PRIVATE latchbus::latchbus)
