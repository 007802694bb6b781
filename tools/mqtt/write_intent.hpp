// A write that a bridge is about to make. A key and the bridge's own notes cannot change in one
// step, so the bridge stores this first. If it dies, the bus shows whether the write happened.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <latchbus/bus.hpp>

namespace latchbus::mqtt {

struct WriteIntent {
  enum class Result : std::uint8_t {
    absent,    ///< The write was not made.
    current,   ///< It was, and is still the key's last.
    replaced,  ///< Others have written the key since, so the key no longer shows which.
  };

  /// `hash` is that of the new value, or 0 for an erase.
  static WriteIntent of(const Bus& bus, std::string_view key, Hash hash);
  [[nodiscard]] Result result(Bus& bus, std::string_view key) const;

  Seq after = 0;  ///< The key's last number, an erase's included.
  Hash hash = 0;
  WriterId writer{};
};

/// The bytes of a struct, and then a key.
template <class Header>
std::string pack(const Header& header, std::string_view key = {}) {
  return std::string(reinterpret_cast<const char*>(&header), sizeof header).append(key);
}

template <class Header>
std::pair<Header, std::string> unpack(std::span<const std::byte> bytes) {
  Header header;
  std::memcpy(&header, bytes.data(), sizeof header);
  return {
      header,
      {reinterpret_cast<const char*>(bytes.data()) + sizeof header, bytes.size() - sizeof header}};
}

}  // namespace latchbus::mqtt
