#include "import/rehearsal.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "common/quantities.hpp"
#include "common/text.hpp"

namespace latchbus::tools::cli {
namespace {

constexpr std::size_t kMaxFollowedKeys = std::size_t{1} << 15;

/// No more than a key with such a value counts for in `Stats::used_bytes`.
std::size_t least_bytes_for(std::size_t value_size) {
  constexpr std::size_t kKeyBytes = 208;
  constexpr std::size_t kInsideKeyBytes = 32;
  constexpr std::size_t kLineBytes = 64;
  if (value_size <= kInsideKeyBytes) return kKeyBytes;
  const std::size_t lines = (value_size + kLineBytes - 1) / kLineBytes;
  return kKeyBytes + (1 + lines) * kLineBytes;  // The first is its header.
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

  state.present = entry.bytes.has_value();
  state.type = kept(entry.schema);
  state.bytes_after = entry.bytes ? least_bytes_for(entry.bytes->size()) : 0;
  followed_[hash] = state;
  if (followed_.size() <= kMaxFollowedKeys) return;
  ++halvings_;
  std::erase_if(followed_, [this](const auto& each) { return !follows(each.first); });
}

Rehearsal::KeyState Rehearsal::state_on_bus(const std::string& key) {
  const std::optional<Value> value = bus_ ? bus_->get(key) : std::nullopt;
  if (!value || !schemas_) return {};
  return {.present = true,
          .type = schemas_->find(*value),
          .bytes_before = least_bytes_for(value->size())};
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
  double sum = 0;
  double squares = 0;
  for (const auto& [hash, state] : followed_) {
    const double growth =
        static_cast<double>(state.bytes_after) - static_cast<double>(state.bytes_before);
    sum += growth;
    squares += growth * growth;
  }
  // Less five standard errors, so that one huge value in the sample does not stand for many.
  const double scale = std::exp2(halvings_);
  return scale * sum - 5 * std::sqrt(squares * scale * (scale - 1));
}

void Rehearsal::require_room(const Bus& bus) const {
  const Stats stats = bus.stats();
  const std::size_t reachable =
      stats.file_bytes + std::filesystem::space(stats.directory).available;
  const std::size_t most = std::min(stats.capacity_bytes, reachable);
  const std::size_t room = most - std::min(most, stats.used_bytes - stats.retained_bytes);
  const double growth = least_growth_bytes();
  if (growth <= static_cast<double>(room)) return;
  throw Error(Errc::full, "bus '" + bus.name() + "' is too full: these records need at least " +
                              size_text(static_cast<std::size_t>(growth)) + ", and at most " +
                              size_text(room) + " is free. Erase keys, or " +
                              (most == stats.capacity_bytes
                                   ? "make the bus anew with a larger 'init --capacity'"
                                   : "give its file system more room"));
}

}  // namespace latchbus::tools::cli
