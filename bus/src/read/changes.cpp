// The scans that need no set-up: by hashes that the client brings, and by cursor.
#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>

#include <latchbus/bus.hpp>
#include <latchbus/topic.hpp>

#include "base/messages.hpp"
#include "keys/key_order.hpp"
#include "keys/stamps.hpp"
#include "read/value_builder.hpp"

namespace latchbus {
namespace {

using namespace detail;

/// How many look-ups each stage of fetching runs ahead of the next.
constexpr std::size_t kLead = 8;

constexpr std::string_view kCursorShape = "lb1-xxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xxxx";

/// Catches a cursor that was mistyped or cut, which could otherwise skip changes in silence.
std::uint64_t checksum_of(std::uint64_t identity, std::uint64_t epoch) {
  return scramble(scramble(identity) ^ epoch) >> 48;
}

Hash present_hash(Context& bus, std::string_view name, NameTag tag) {
  while (const Key key = bus.cache.index.find(name, tag)) {
    Snapshot last;
    Hash hash = 0;
    if (read_hash(bus, key, last, hash)) return hash;
  }
  validate_key(name);  // A key that is there was checked when it was made.
  return 0;
}

std::vector<KeyHash> all_under(Context& bus, std::string_view pattern) {
  std::vector<KeyHash> keys;
  for (KeyWalk walk(bus.cache.segment, pattern); walk.next();) {
    Snapshot last;
    Hash hash = 0;
    if (!read_hash(bus, walk.key(), last, hash)) {  // It may only have moved.
      hash = present_hash(bus, walk.name(), tag_of_name(walk.name()));
    }
    if (hash != 0) keys.push_back({std::string(walk.name()), hash});
  }
  return keys;
}

void add_change(Context& bus, const Key& key, std::string_view pattern,
                std::vector<KeyHash>& keys) {
  KeyName name;
  Snapshot last;
  Hash hash = 0;
  if (key && key.copy_name(name) && matches(pattern, name.view()) &&
      read_hash(bus, key, last, hash)) {
    keys.push_back({std::string(name.view()), hash});
  }
}

void add_changes_in(Context& bus, std::uint32_t chunk, std::uint64_t epoch,
                    std::string_view pattern, std::vector<KeyHash>& keys) {
  const Segment& segment = bus.cache.segment;
  for (std::uint32_t place = 0; place < kKeysPerPage; ++place) {
    if (Key::page_in(segment, chunk).stamps[place].load(kRelaxed) < epoch) continue;
    add_change(bus, Key::at(segment, key_number(chunk, place)), pattern, keys);
  }
}

std::vector<KeyHash> changed_since(Context& bus, std::uint64_t epoch, std::string_view pattern) {
  const Segment& segment = bus.cache.segment;
  std::vector<KeyHash> keys;
  // First, since a bias that ends is stamped before it goes.
  bus.channels.biases.for_each([&](const Bias& bias, const Key& key) {
    if (Biases::stamp_of(bias) >= epoch) add_change(bus, key, pattern, keys);
  });
  for (std::uint32_t first = 0; first < segment.chunk_count(); first += kChunksPerGroup) {
    if (!group_changed_since(bus.header(), first, epoch)) continue;
    // Asked each time, since the bus may grow and a key move into the new part.
    const auto end = [&] {
      return std::min<std::uint32_t>(first + kChunksPerGroup, segment.chunk_count());
    };
    for (std::uint32_t chunk = first; chunk < end(); ++chunk) {
      if (page_changed_since(segment, chunk, epoch) && Key::is_page(segment, chunk)) {
        add_changes_in(bus, chunk, epoch, pattern, keys);
      }
    }
  }
  std::ranges::sort(keys, {}, &KeyHash::key);
  keys.erase(std::ranges::unique(keys, {}, &KeyHash::key).begin(), keys.end());
  return keys;
}

}  // namespace

std::vector<KeyHash> Bus::changed(std::span<const KeyHash> seen) const {
  Context& bus = usable(attachment_);
  std::vector<KeyHash> differing;
  std::array<NameTag, 4 * kLead> tags{};
  const auto tag_at = [&](std::size_t index) -> NameTag& { return tags[index % tags.size()]; };
  for (std::size_t step = 0; step < seen.size() + 2 * kLead; ++step) {
    if (step + kLead < seen.size()) prefetch_for_reading(seen[step + kLead].key.data());
    if (step < seen.size()) tag_at(step) = tag_of_name(seen[step].key);
    bus.cache.index.prefetch(tag_at(step), tag_at(step - kLead));
    if (step < 2 * kLead) continue;
    const KeyHash& each = seen[step - 2 * kLead];
    const Hash hash = present_hash(bus, each.key, tag_at(step - 2 * kLead));
    if (hash != each.hash) differing.push_back({each.key, hash});
  }
  return differing;
}

Changes Bus::changes_since(const Cursor& cursor, std::string_view pattern) const {
  Context& bus = usable(attachment_);
  validate_pattern(pattern);
  Changes changes;
  changes.cursor.bus_identity_ = bus.header().identity.random;
  // Or a key whose flood has ended would be reported at every call.
  bus.channels.biases.for_each([&](Bias& bias, const Key& key) {
    KeyName name;
    if (key.copy_name(name) && matches(pattern, name.view()))
      bus.channels.biases.note_if_quiet(bias, key);
  });
  changes.cursor.epoch_ = begin_scan(bus.header());
  const auto is_usable = [&] {
    // [horizon] Pairs with the raising of it, which comes before an erased key's stamp is cleared.
    std::atomic_thread_fence(kAcquire);
    return cursor.bus_identity_ == changes.cursor.bus_identity_ &&
           cursor.epoch_ < changes.cursor.epoch_ && cursor.epoch_ > bus.header().horizon.load();
  };
  // Asked again afterwards, since an erased key may be dropped before the scan gets to it.
  if (is_usable()) changes.keys = changed_since(bus, cursor.epoch_, pattern);
  changes.reset = !is_usable();
  if (changes.reset) changes.keys = all_under(bus, pattern);
  return changes;
}

std::string Cursor::text() const {
  std::array<char, kCursorShape.size() + 1> text{};
  std::snprintf(text.data(), text.size(), "lb1-%016lx-%016lx-%04lx", bus_identity_, epoch_,
                checksum_of(bus_identity_, epoch_));
  return text.data();
}

Cursor Cursor::parse(std::string_view text) {
  const std::string_view whole = text;
  const auto refuse = [&](std::size_t column, std::string_view fault) {
    fail(Errc::invalid_argument, "cursor ", in_quotes(whole), ' ', fault, " at column ", column + 1,
         ". A cursor looks like ", kCursorShape, ", with hexadecimal digits for x");
  };
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  for (std::size_t column = 0; column < kCursorShape.size(); ++column) {
    if (column == text.size()) refuse(column, "ends early");
    const bool fits = kCursorShape[column] == 'x'
                          ? std::isxdigit(static_cast<unsigned char>(text[column])) != 0
                          : text[column] == kCursorShape[column];
    if (!fits) refuse(column, "has a wrong character");
  }
  if (text.size() > kCursorShape.size()) refuse(kCursorShape.size(), "goes on past its end");

  const auto number_at = [&](std::size_t column) {
    std::uint64_t number = 0;
    std::from_chars(text.data() + column, text.data() + text.size(), number, 16);
    return number;
  };
  Cursor cursor;
  cursor.bus_identity_ = number_at(4);
  cursor.epoch_ = number_at(21);
  if (number_at(38) != checksum_of(cursor.bus_identity_, cursor.epoch_)) {
    refuse(38, "does not agree with its check digits");
  }
  return cursor;
}

}  // namespace latchbus
