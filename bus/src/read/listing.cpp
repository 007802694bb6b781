#include <latchbus/listing.hpp>
#include <latchbus/topic.hpp>

#include "keys/key_order.hpp"
#include "read/value_builder.hpp"

namespace latchbus {

struct Listing::State {
  std::shared_ptr<detail::Context> bus;
  std::string pattern;
  std::optional<detail::KeyWalk> walk;
  Value value;
};

Listing::Listing(std::shared_ptr<detail::Context> bus, std::string_view pattern)
    : state_(std::make_unique<State>()) {
  detail::usable(bus);
  validate_pattern(pattern);
  state_->bus = std::move(bus);
  state_->pattern = pattern;
}

Listing::Listing(Listing&&) noexcept = default;
Listing& Listing::operator=(Listing&&) noexcept = default;
Listing::~Listing() = default;

Listing::Iterator Listing::begin() const {
  State& state = detail::require(state_);
  state.walk.emplace(state.bus->cache.segment, state.pattern);
  return {this, advance()};
}

const Value* Listing::advance() const {
  State& state = detail::require(state_);
  detail::Context& bus = detail::usable(state.bus);
  while (state.walk && state.walk->next()) {
    detail::Key key = state.walk->key();
    if (read_last(bus, state.walk->name(), key, state.value)) return &state.value;
  }
  state.value = {};
  return nullptr;
}

}  // namespace latchbus
