#include <latchbus/bus.hpp>

#include "read/watcher.hpp"

namespace latchbus {

using detail::require;

WatchSet Bus::watch(const std::vector<std::string>& keys, const WatchOptions& options) const {
  return WatchSet(std::make_unique<detail::Watcher>(attachment_, keys, options.compare));
}

WatchSet::WatchSet(std::unique_ptr<detail::Watcher> watcher) noexcept
    : watcher_(std::move(watcher)) {}
WatchSet::WatchSet(WatchSet&&) noexcept = default;
WatchSet& WatchSet::operator=(WatchSet&&) noexcept = default;
WatchSet::~WatchSet() = default;

std::span<const std::size_t> WatchSet::scan() { return require(watcher_).scan(); }

std::string_view WatchSet::key(std::size_t position) const {
  return require(watcher_).name(position);
}

std::optional<Value> WatchSet::get(std::size_t position) const {
  return require(watcher_).get(position);
}

Hash WatchSet::hash(std::size_t position) const { return require(watcher_).reported(position); }
std::size_t WatchSet::add(std::string_view key) { return require(watcher_).add(key); }
void WatchSet::remove(std::size_t position) { require(watcher_).remove(position); }
std::size_t WatchSet::size() const { return require(watcher_).size(); }

std::string_view scan_instructions() noexcept { return detail::choose_comparer().name; }

}  // namespace latchbus
