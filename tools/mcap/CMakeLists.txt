# The MCAP file format, from its specification. It knows nothing of the bus, and is not installed.
find_package(PkgConfig REQUIRED)
pkg_check_modules(MCAP_CODECS REQUIRED IMPORTED_TARGET libdeflate liblz4 libzstd)

add_library(latchbus_mcap STATIC
  compression.cpp
  cursor.cpp
  data_section.cpp
  file.cpp
  reader.cpp
  records.cpp
  write_back.cpp
  writer.cpp)
latchbus_configure_target(latchbus_mcap)
target_include_directories(latchbus_mcap PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(latchbus_mcap PUBLIC Threads::Threads PRIVATE PkgConfig::MCAP_CODECS)
