#include "commands.hpp"

#include "common/text.hpp"

namespace latchbus::tools::cli {

Bus Request::open(const std::string& name, const BusOptions& options) const {
  return opened_.emplace_back(Bus::open(name, options));
}

void Request::sync_writes() const {
  for (Bus& bus : opened_) {
    try {
      bus.sync_own_writes();
    } catch (const Error& error) {
      if (error.code() != Errc::removed) throw;  // The next bus to open the store syncs it.
    }
  }
}

Bus Request::open_bus(BusOptions options) const try {
  options.create = false;
  return open(bus_name, options);
} catch (const Error& error) {
  if (error.code() != Errc::not_found) throw;
  constexpr std::size_t kMaxShown = 200;
  const std::string others = shortened(joined(Bus::names(), ", "), kMaxShown);
  throw NotThere(error.what() + (others.empty() ? "" : ". Choose one with --bus: " + others));
}

std::optional<Bus> Request::find_bus() const try { return open_bus(); } catch (const NotThere&) {
  return std::nullopt;
}

}  // namespace latchbus::tools::cli
