#include "storm/ledger.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>

namespace latchbus::test {
namespace {

constexpr std::size_t kWordBytes = sizeof(std::uint64_t);

/// Cheap, so that workers spend their short lives inside the bus rather than here.
std::uint64_t word_at(const Seal& seal, std::size_t offset) {
  return (seal.nonce + 1) * 0x9E3779B97F4A7C15 + seal.key + offset;
}

bool follows_from(const Seal& seal, std::span<const std::byte> bytes) {
  std::uint64_t differences = 0;
  for (std::size_t offset = sizeof seal; offset < bytes.size(); offset += kWordBytes) {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[offset], kWordBytes);
    differences |= word ^ word_at(seal, offset);
  }
  return differences == 0;
}

}  // namespace

const std::vector<std::string>& key_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    for (const Family& family :
         {kCounter, kSteady, kVersioned, kExclusive, kPressed, kExpiring, kTyped, kChurning}) {
      while (all.size() < family.first + family.count) {
        // Every fourth is too long for its key's cell, and for a copy in a `Value`.
        const std::string padding(all.size() % 4 == 0 ? 120 : 0, '_');
        all.push_back(std::string(family.prefix) + '/' + std::to_string(all.size()) + padding);
      }
    }
    return all;
  }();
  return names;
}

void seal(std::span<std::byte> bytes, std::uint32_t key, std::uint64_t nonce) {
  const Seal front{key, static_cast<std::uint32_t>(bytes.size()), nonce};
  std::memcpy(bytes.data(), &front, sizeof front);
  for (std::size_t offset = sizeof front; offset < bytes.size(); offset += kWordBytes) {
    const std::uint64_t word = word_at(front, offset);
    std::memcpy(&bytes[offset], &word, kWordBytes);
  }
}

Ledger::Receipt Ledger::receipt(std::uint32_t key) const {
  const std::uint64_t word = receipts_[key];
  return {word >> kNonceBits, word % kNonces};
}

void Ledger::record(std::uint32_t key, Receipt before, Seq seq, std::uint64_t nonce) {
  require(seq > before.seq, key_names()[key], "was given a number that did not rise");
  std::uint64_t seen = receipts_[key];
  while (seen >> kNonceBits < seq) {
    if (receipts_[key].compare_exchange_weak(seen, seq << kNonceBits | nonce % kNonces)) return;
  }
  require(seen >> kNonceBits != seq, key_names()[key], "gave one number to two writes");
}

Seal Ledger::verify(const Value& value) {
  Seal front{};
  std::memcpy(&front, value.bytes().data(), std::min(sizeof front, value.size()));
  require(front.size == value.size() && front.size >= sizeof front &&
              follows_from(front, value.bytes()),
          value.key(), "has a torn value");
  require(front.key < kKeyCount && key_names()[front.key] == value.key(), value.key(),
          "has another key's value");
  require(value.hash() == hash_of(value.bytes()), value.key(), "has the wrong hash");
  return front;
}

void Ledger::verify_read(const Bus& bus, std::uint32_t key, Receipt before,
                         const std::optional<Value>& value) {
  const std::string& name = key_names()[key];
  if (!value) {
    require(!kLasting.has(key), name, "has lost its value");
    require(before.seq == 0 || bus.version_state(name, before.seq) != VersionState::never, name,
            "has forgotten a write that returned");
    return;
  }
  const Seal front = verify(*value);
  require(value->seq() > before.seq ||
              (value->seq() == before.seq && front.nonce % kNonces == before.nonce),
          name, "has undone a write that returned");
  require(!kCounter.has(key) || front.nonce == value->seq(), name, "has lost count");
}

void Ledger::require(bool condition, std::string_view key, std::string_view fault) {
  if (condition || has_fault_.exchange(true)) return;
  std::snprintf(fault_.data(), fault_.size(), "%.*s %.*s", static_cast<int>(key.size()), key.data(),
                static_cast<int>(fault.size()), fault.data());
}

}  // namespace latchbus::test
