#include <latchbus/reader.hpp>
#include <latchbus/topic.hpp>

#include "commit.hpp"
#include "messages.hpp"
#include "schema_codec.hpp"
#include "value_builder.hpp"

namespace latchbus::detail {

struct ReaderCore::State {
  std::shared_ptr<Attachment> bus;
  std::string name;
  Key key;
};

ReaderCore::ReaderCore(const std::shared_ptr<Attachment>& bus, std::string_view key,
                       const TypeInfo* type) {
  const Store& store = usable(bus).store;
  validate_key(key);
  state_ = std::make_unique<State>(State{bus, std::string(key), store.index.find(key)});
  const Key& found = state_->key;
  if (type == nullptr || !found) return;

  const TypeId actual = found.cell().type.load();
  const bool claimed = is_claimed(*bus, found.cell());
  Snapshot last{};
  if (!found.read(last) || actual == 0 || !(last.version.present() || claimed)) return;
  if (same_type(store.types.tag(actual), type->tag)) return;
  fail(Errc::type_mismatch, "bus ", in_quotes(store.segment.name()), " has ", in_quotes(key),
       " as ", store.types.describe(actual), ", not as ", summary_of(type->schema));
}

ReaderCore::ReaderCore(ReaderCore&&) noexcept = default;
ReaderCore& ReaderCore::operator=(ReaderCore&&) noexcept = default;
ReaderCore::~ReaderCore() = default;

std::optional<Value> ReaderCore::read() {
  State& state = require(state_);
  return read_last(usable(state.bus), state.name, state.key);
}

bool ReaderCore::writer_alive() {
  const Store& store = usable(require(state_).bus).store;
  const Key key = store.index.find(state_->name);
  Snapshot last{};
  return key && key.read(last) && last.version.present() &&
         store.participants.is_alive(last.version.writer);
}

std::string_view ReaderCore::key() const noexcept {
  return state_ ? state_->name : std::string_view();
}

}  // namespace latchbus::detail
