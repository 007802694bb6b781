#include "import/rehearsal.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include <latchbus/topic.hpp>

#include "common/quantities.hpp"
#include "common/text.hpp"

namespace latchbus::tools::cli {
namespace {

constexpr std::size_t kMaxFollowedKeys = std::size_t{1} << 15;

/// A version in a history has an entry of a ring, in place of a key.
std::size_t footprint_in_history(std::size_t value_bytes) {
  constexpr std::size_t kEntryBytes = 56;
  return footprint_of(0, value_bytes) - footprint_of(0, 0) + kEntryBytes;
}

/// Null stands for plain bytes.
bool is_same_type(const Schema* left, const Schema* right) {
  return left == right ||
         (left != nullptr && right != nullptr && (*left == *right || can_share_key(*left, *right)));
}

std::string type_name(const Schema* schema) { return schema != nullptr ? schema->name : "bytes"; }

[[noreturn]] void refuse_type(const Entry& entry, const Schema* held) {
  const bool has_same_name = type_name(held) == type_name(entry.schema);
  throw Error(Errc::type_mismatch,
              "'" + entry.key + "' holds " + type_name(held) + ", and this is " +
                  (has_same_name ? "another layout of it" : type_name(entry.schema)) +
                  ". Erase the key first");
}

}  // namespace

Rehearsal::Rehearsal(const std::optional<Bus>& bus) : bus_(bus), schemas_(bus) {
  if (bus) histories_ = bus->rules();
  std::erase_if(histories_, [](const Rule& rule) { return rule.options.history.value_or(1) == 1; });
}

void Rehearsal::take(const Entry& entry) {
  if (entry.bytes && entry.bytes->size() > kMaxValueBytes) {
    throw Error(Errc::too_large, "the value is over " + size_text(kMaxValueBytes));
  }
  const Hash hash = hash_of(bytes_of(entry.key));
  const auto known = followed_.find(hash);
  KeyState state = known != followed_.end() ? known->second : state_on_bus(entry.key);
  if (entry.bytes && state.present && !is_same_type(state.type, entry.schema)) {
    refuse_type(entry, state.type);
  }
  if (!follows(hash)) return;

  if (known != followed_.end()) count(state, -1);
  // A value that is replaced stays for as long as the key's history has room.
  if (state.present && state.versions_to_keep != 0) {
    --state.versions_to_keep;
    state.history_bytes += footprint_in_history(state.value_bytes);
  }
  state.present = entry.bytes.has_value();
  state.type = kept(entry.schema);
  state.value_bytes = entry.bytes ? entry.bytes->size() : 0;
  state.bytes_after = entry.bytes ? footprint_of(entry.key.size(), state.value_bytes) : 0;
  count(state, 1);
  followed_[hash] = state;
  if (followed_.size() > kMaxFollowedKeys) {
    ++halvings_;
    std::erase_if(followed_, [this](const auto& each) { return !follows(each.first); });
    sum_ = squares_ = 0;
    for (const auto& [key, each] : followed_) count(each, 1);
  }
  peak_growth_bytes_ = std::max(peak_growth_bytes_, least_growth_bytes());
}

void Rehearsal::count(const KeyState& state, double times) {
  const double growth = static_cast<double>(state.bytes_after + state.history_bytes) -
                        static_cast<double>(state.bytes_before);
  sum_ += times * growth;
  squares_ += times * growth * growth;
}

Rehearsal::KeyState Rehearsal::state_on_bus(const std::string& key) {
  // If several rules take the key, the deepest may not be the one that holds. That errs towards
  // refusing, which is right here: undoing an import cannot take versions out of a history.
  std::size_t depth = 1;
  for (const Rule& rule : histories_) {
    if (matches(rule.pattern, key)) depth = std::max(depth, *rule.options.history);
  }
  const std::optional<Value> value = bus_ ? bus_->get(key) : std::nullopt;
  if (!value || !schemas_) return {.versions_to_keep = depth - 1};
  const std::size_t versions = depth > 1 ? bus_->history(key).size() : 1;
  return {.present = true,
          .type = schemas_->find(*value),
          .value_bytes = value->size(),
          .bytes_before = footprint_of(key.size(), value->size()),
          .versions_to_keep = depth - std::min(depth, versions)};
}

/// A copy that outlasts the entry.
const Schema* Rehearsal::kept(const Schema* type) {
  if (type == nullptr) return nullptr;
  if (const auto found = std::ranges::find(types_, *type); found != types_.end()) return &*found;
  if (types_.size() == kMaxTypes) {
    throw Error(Errc::limit, "a bus holds at most " + counted(kMaxTypes, "type"));
  }
  return &types_.emplace_back(*type);
}

double Rehearsal::least_growth_bytes() const {
  // Less five standard errors, so that one huge value in the sample does not stand for many.
  const double scale = std::exp2(halvings_);
  return scale * sum_ - 5 * std::sqrt(std::max(squares_, 0.0) * scale * (scale - 1));
}

void Rehearsal::require_room(const Bus& bus) const {
  const Stats stats = bus.stats();
  const std::size_t reachable =
      stats.file_bytes + std::filesystem::space(stats.directory).available;
  const std::size_t most = std::min(stats.capacity_bytes, reachable);
  const std::size_t available = bus.available_bytes();
  const std::size_t room = available - std::min(available, stats.capacity_bytes - most);
  const double growth = peak_growth_bytes_;
  if (growth <= static_cast<double>(room)) return;
  throw Error(Errc::full, "bus '" + bus.name() + "' is too full: these records need at least " +
                              size_text(static_cast<std::size_t>(growth)) + ", and at most " +
                              size_text(room) + " is free. Erase keys, or " +
                              (most == stats.capacity_bytes
                                   ? "make the bus anew with a larger 'init --capacity'"
                                   : "give its file system more room"));
}

}  // namespace latchbus::tools::cli
