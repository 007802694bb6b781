#include "read/together.hpp"

#include <algorithm>

#include <latchbus/bus.hpp>
#include <latchbus/topic.hpp>

#include "base/messages.hpp"
#include "keys/stamps.hpp"
#include "read/value_builder.hpp"

namespace latchbus {
namespace detail {
namespace {

constexpr Duration kShortestPause = std::chrono::microseconds(8);

/// A key that has changed only once may be a control loop's, which is not what is in the way.
bool keeps_changing(const Sighting& each) { return each.key && each.changes > 1; }

void read_values(Context& bus, std::span<Sighting> keys, std::span<std::optional<Value>> into) {
  read_together(bus, keys, [&](std::size_t index, const Key& key, const Snapshot& last) {
    std::optional<Value>& value = into[index];
    value.reset();
    if (!last.version.present()) return true;
    const ValueBuilder builder(bus, value.emplace());
    builder.start(last.seq, last.version);
    return builder.take_bytes(last.version, nullptr, [&] { return key.is_current(last); }) &&
           builder.take_name(key, [&] { return key.exists(); });
  });
}

}  // namespace

void ask_for_pause(Context& bus, std::span<const Sighting> keys, std::uint32_t passes) noexcept {
  const Duration length =
      std::min(kShortestPause * (1 << std::min(passes / kPassesBetweenPauses, 8U)), kLongestPause);
  const std::uint64_t until_ns = now_ns() + static_cast<std::uint64_t>(length.count());
  for (const Sighting& each : keys) {
    if (!keeps_changing(each)) continue;
    Pause(each.key).request(until_ns);
    // A biased key is not stamped. Its writer gives up the bias at its next publish.
    if (Bias* const bias = bus.channels.biases.find(each.key.holder()))
      static_cast<void>(bus.channels.biases.revoke(*bias, Biases::Wait::never));
  }
  begin_scan(bus.header());
}

void end_pause(std::span<const Sighting> keys) noexcept {
  for (const Sighting& each : keys) {
    if (keeps_changing(each)) Pause(each.key).end();
  }
}

struct GroupReaderCore::State {
  struct Member {
    std::string name;
    const TypeInfo* type;
    std::size_t size;
  };

  std::shared_ptr<Context> bus;
  std::vector<Member> members{};
  std::vector<Sighting> keys{};
  std::vector<Copy> copies{};
};

GroupReaderCore::GroupReaderCore(const std::shared_ptr<Context>& bus,
                                 std::span<const GroupMember> members)
    : state_(std::make_unique<State>(State{bus})) {
  usable(bus);
  if (members.empty()) fail(Errc::invalid_argument, "a group needs at least one key");
  state_->members.reserve(members.size());
  for (const auto& [key, type] : members) {
    const ReaderCore checks_key_and_type(bus, key, type);
    const State::Member& member = state_->members.emplace_back(State::Member{
        std::string(key), type, type != nullptr ? type->schema.size * type->schema.count : 0});
    state_->keys.push_back({member.name, bus->cache.index.find(key)});
  }
  state_->copies.resize(members.front().type != nullptr ? members.size() : 0);
  copies_ = state_->copies.data();
}

GroupReaderCore::GroupReaderCore(GroupReaderCore&& other) noexcept
    : state_(std::move(other.state_)), copies_(std::exchange(other.copies_, nullptr)) {}
GroupReaderCore& GroupReaderCore::operator=(GroupReaderCore&& other) noexcept {
  state_ = std::move(other.state_);
  copies_ = std::exchange(other.copies_, nullptr);
  return *this;
}
GroupReaderCore::~GroupReaderCore() = default;

std::size_t GroupReaderCore::size() const noexcept { return state_ ? state_->keys.size() : 0; }

void GroupReaderCore::read(std::span<std::optional<Value>> into) {
  State& state = require(state_);
  Context& bus = usable(state.bus);
  if (into.size() != state.keys.size()) {
    fail(Errc::invalid_argument, "a group of ", state.keys.size(), " keys was given room for ",
         into.size(), " values");
  }
  read_values(bus, state.keys, into);
  // As a `Reader` does, so that `Value` need take no lock to find the bus that knows its type.
  for (std::size_t index = 0; index < into.size(); ++index) {
    const TypeInfo* const type = state.members[index].type;
    if (type == nullptr || !into[index] || type->is_known_as(into[index]->type_tag())) continue;
    static_cast<void>(bus.cache.types.holds(bus.cache.types.find(into[index]->type_tag()), *type));
  }
}

[[gnu::flatten]] bool GroupReaderCore::refresh() {
  State& state = require(state_);
  Context& bus = usable(state.bus);
  const TypeTable& types = bus.cache.types;
  const Duration suspended = bus.header().suspended.get();
  read_together(bus, state.keys, [&](std::size_t index, const Key& key, const Snapshot& last) {
    const State::Member& member = state.members[index];
    const Version& version = last.version;
    Copy& copy = copies_[index];
    if (!version.present() || version.size() != member.size ||
        (types.tag(version.type) != member.type->tag && !types.holds(version.type, *member.type)))
        [[unlikely]] {
      copy.wires = {};
      return true;
    }
    // The next pass confirms the version, but not its place.
    load_words(copy.bytes.data(), key.bytes_of(version).data(), member.size);
    if (version.block() != 0 && !key.is_current(last)) return false;
    copy.seq = last.seq;
    copy.suspended = suspended;
    copy.time = to_time_point(version.time_ns, suspended);
    copy.writer = static_cast<WriterId>(version.writer);
    const void* const second_line = &key.cell().versions[1].data;
    copy.wires = {reinterpret_cast<const std::uint64_t*>(&key.cell().seq),
                  last.seq,
                  key.generation_word(),
                  key.generation(),
                  reinterpret_cast<const std::uint32_t*>(&bus.header().status),
                  bus.forked_word(),
                  {second_line, second_line}};
    return true;
  });
  return std::ranges::all_of(state.copies,
                             [](const Copy& copy) { return copy.wires.identity != nullptr; });
}

}  // namespace detail

std::vector<std::optional<Value>> Bus::get_many(std::span<const std::string_view> keys) const {
  detail::Context& bus = detail::usable(attachment_);
  std::vector<detail::Sighting> sightings;
  sightings.reserve(keys.size());
  for (const std::string_view key : keys) {
    validate_key(key);
    sightings.push_back({key});
  }
  std::vector<std::optional<Value>> values(keys.size());
  detail::read_values(bus, sightings, values);
  return values;
}

}  // namespace latchbus
