#include <latchbus/reader.hpp>
#include <latchbus/topic.hpp>

#include "base/messages.hpp"
#include "data/compatibility.hpp"
#include "data/schema_codec.hpp"
#include "read/value_builder.hpp"

namespace latchbus::detail {
namespace {

/// From every other version that the bus has, so that reading one of those allocates nothing.
void plan_conversions(const TypeTable& types, const TypeInfo& wanted) {
  for (const TypeId id : types.versions_of(wanted)) {
    if (!types.holds(id, wanted)) plan_conversion(types.tag(id), types.schema(id), wanted);
  }
}

}  // namespace

struct ReaderCore::State {
  std::shared_ptr<Context> bus;
  std::string name;
  Key key;
  const TypeInfo* type = nullptr;
  std::size_t size = 0;
  std::array<const void*, 2> places{};  // Of the last two blocks that were copied, the later first.
};

ReaderCore::ReaderCore(const std::shared_ptr<Context>& bus, std::string_view key,
                       const TypeInfo* type) {
  const Cache& cache = usable(bus).cache;
  validate_key(key);
  state_ = std::make_unique<State>(State{bus, std::string(key), cache.index.find(key)});
  if (type == nullptr) return;
  state_->type = type;
  state_->size = type->schema.size * type->schema.count;
  if (type->schema.evolves) plan_conversions(cache.types, *type);
  const Key& found = state_->key;
  if (!found) return;

  const TypeId actual = found.cell().type.load();
  const bool claimed = bus->cache.claims.is_claimed(found);
  Snapshot last{};
  if (!found.read(last) || !(last.version.present() || claimed)) return;
  if (cache.types.holds(actual, *type) ||
      planned_conversion(cache.types.tag(actual), type->tag) != nullptr) {
    return;
  }
  const std::string why =
      actual != 0 ? version_conflict(cache.types.schema(actual), type->schema) : "";
  fail(Errc::type_mismatch, "bus ", in_quotes(cache.segment.name()), " has ", in_quotes(key),
       " as ", cache.types.describe(actual), ", not as ", summary_of(type->schema),
       why.empty() ? "" : ": ", why);
}

ReaderCore::ReaderCore(ReaderCore&& other) noexcept
    : state_(std::move(other.state_)),
      wires_(std::exchange(other.wires_, {})),
      copy_(other.copy_) {}
ReaderCore& ReaderCore::operator=(ReaderCore&& other) noexcept {
  state_ = std::move(other.state_);
  wires_ = std::exchange(other.wires_, {});
  copy_ = other.copy_;
  return *this;
}
ReaderCore::~ReaderCore() = default;

std::optional<Value> ReaderCore::read() {
  State& state = require(state_);
  Context& bus = usable(state.bus);
  std::optional<Value> last = read_last(bus, state.name, state.key);
  if (last && state.type != nullptr && !state.type->is_known_as(last->type_tag())) [[unlikely]] {
    if (state.type->schema.evolves) return last;  // `as` converts it, or refuses it.
    // `Value` would take a lock to find the bus that knows its type.
    const TypeTable& types = bus.cache.types;
    if (!types.holds(types.find(last->type_tag()), *state.type))
      require_type(summarise(*last), *state.type);
  }
  return last;
}

bool ReaderCore::refresh() {
  wires_.seq = &Tripwires::kNever;
  wires_.expected_seq = Tripwires::kNever + 1;
  State& state = require(state_);
  const Context& bus = usable(state.bus);
  Key& key = state.key;
  for (Snapshot last;;) {
    if (!key || !key.read(last)) [[unlikely]] {
      key = bus.cache.index.find(state.name);
      if (!key) return false;
      continue;
    }
    const Version& version = last.version;
    if (!version.present()) return false;
    if (version.size() != state.size || (bus.cache.types.tag(version.type) != state.type->tag &&
                                         !bus.cache.types.holds(version.type, *state.type)))
        [[unlikely]] {
      return false;
    }
    const void* const second_line = &key.cell().versions[1].data;
    if (version.form == Form::embedded) {
      load_words(copy_.bytes.data(), version.data.data(), state.size);
    } else {
      const void* const bytes = bus.cache.segment.at<ValueHeader>(version.block())->bytes();
      load_words(copy_.bytes.data(), bytes, state.size);
      if (!key.is_current(last)) continue;
      // A steady publisher uses two blocks in turn.
      if (bytes != state.places[0]) state.places = {bytes, state.places[0]};
    }
    copy_.seq = last.seq;
    copy_.suspended = bus.header().suspended.get();
    copy_.time = to_time_point(version.time_ns, copy_.suspended);
    copy_.writer = static_cast<WriterId>(version.writer);
    static_assert(static_cast<std::uint32_t>(BusStatus::open) == 0);
    wires_ = {reinterpret_cast<const std::uint64_t*>(&key.cell().seq),
              last.seq,
              key.generation_word(),
              key.generation(),
              reinterpret_cast<const std::uint32_t*>(&bus.header().status),
              bus.forked_word(),
              {second_line, state.places[1] != nullptr ? state.places[1] : second_line}};
    return true;
  }
}

bool ReaderCore::writer_alive() {
  const Cache& cache = usable(require(state_).bus).cache;
  Snapshot last{};
  while (const Key key = cache.index.find(state_->name)) {
    if (!key.read(last)) continue;
    return last.version.present() && cache.participants.is_alive(last.version.writer);
  }
  return false;
}

std::string_view ReaderCore::key() const noexcept {
  return state_ ? state_->name : std::string_view();
}

}  // namespace latchbus::detail
