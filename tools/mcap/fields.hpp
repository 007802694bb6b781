// How MCAP spells the fields of a record. Numbers are little-endian. A string, a map or an array
// follows its length in bytes.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

namespace latchbus::tools::mcap {

static_assert(std::endian::native == std::endian::little);

/// Bytes that break a format's rules. Whoever knows their place in the file makes it a `Damaged`.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <std::unsigned_integral... Numbers>
void put(std::string& out, Numbers... numbers) {
  char bytes[(sizeof(Numbers) + ...)];
  char* next = bytes;
  ((std::memcpy(next, &numbers, sizeof numbers), next += sizeof numbers), ...);
  out.append(bytes, sizeof bytes);
}

/// Writes a length, and then calls `fill` to append what it measures.
template <std::unsigned_integral Length = std::uint32_t>
void put_sized(std::string& out, const std::invocable auto& fill) {
  put(out, Length{0});
  const std::size_t start = out.size();
  fill();
  const auto length = static_cast<Length>(out.size() - start);
  if (length != out.size() - start) throw std::length_error("a field is too long for MCAP");
  std::memcpy(out.data() + start - sizeof length, &length, sizeof length);
}

inline void put_string(std::string& out, std::string_view text) {
  put_sized(out, [&] { out += text; });
}

/// Takes fields from the front of some bytes. Throws `Malformed` instead of reading past them.
class Fields {
 public:
  explicit Fields(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(std::uint64_t count) {
    if (count > rest_.size()) {
      throw Malformed("a field of " + std::to_string(count) + " bytes has room for only " +
                      std::to_string(rest_.size()));
    }
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <std::unsigned_integral Number>
  Number take() {
    Number number = 0;
    bytes(sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
    return number;
  }

  template <std::unsigned_integral... Numbers>
  void read(Numbers&... numbers) {
    ((numbers = take<Numbers>()), ...);
  }

  /// A string, or the contents of a map or an array.
  std::string_view sized() { return bytes(take<std::uint32_t>()); }

  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] bool empty() const { return rest_.empty(); }

 private:
  std::string_view rest_;
};

}  // namespace latchbus::tools::mcap
