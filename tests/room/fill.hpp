// Filling a bus, and emptying it again in a way that leaves its free memory in pieces.
#pragma once

#include <map>
#include <random>

#include "support/scratch_bus.hpp"

namespace latchbus::test {

/// What a bus should hold.
using Contents = std::map<std::string, std::string>;

/// Puts new keys until the bus is full, or has that many. Returns how many it took.
inline std::size_t fill(Bus& bus, Contents& contents, const std::string& prefix, std::size_t size,
                        std::size_t most = SIZE_MAX) {
  const std::string body(size, static_cast<char>('a' + size % 26));
  for (std::size_t count = 0; count < most; ++count) {
    const std::string key = prefix + std::to_string(count);
    std::string text = body;
    key.copy(text.data(), size, key.size() - std::min<std::size_t>(key.size(), 8));
    try {
      bus.put(key, text);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Errc::full);
      return count;
    }
    contents[key] = std::move(text);
  }
  return most;
}

/// Keeps one key in about so many.
inline void erase_most(Bus& bus, Contents& contents, unsigned one_in = 20) {
  std::mt19937 random(static_cast<unsigned>(contents.size()));
  std::erase_if(contents,
                [&](const auto& each) { return random() % one_in != 0 && bus.erase(each.first); });
}

inline bool holds(const Bus& bus, const Contents& contents) {
  Contents found;
  for (const Value& value : bus.list()) found.emplace(value.key(), value.text());
  return found == contents;
}

}  // namespace latchbus::test
