#include "bridge/state_bus.hpp"

#include <sys/stat.h>

#include "common/text.hpp"

namespace latchbus::bridge {

Bus open_state_bus(const Bus& bus, const std::string& kind) {
  BusOptions options{.directory = bus.stats().directory};
  struct stat directory{};
  if (stat(options.directory.c_str(), &directory) == 0 && (directory.st_mode & S_IWGRP) != 0) {
    options.group = std::to_string(directory.st_gid);
  }
  // Named for this life of the bus. To another, every stamped key would seem to have been erased.
  return Bus::open(kind + '-' + tools::hex_digits(bus.identity(), 16), options);
}

}  // namespace latchbus::bridge
