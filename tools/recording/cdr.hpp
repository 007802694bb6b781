// Structs and arrays as ROS 2 sends them: little-endian CDR, in which each number is aligned to its
// own size, and a string or a sequence follows its length.
//
// CDR has no place for a struct's padding, or for what follows a string's NUL. Those hidden bytes
// are nearly always zeroes. If they are not, they go after the last field, where other readers
// ignore them. So a value always comes back exactly.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/schema.hpp>

#include "mcap/fields.hpp"

namespace latchbus::tools::recording {

/// Appends one message.
class CdrWriter {
 public:
  explicit CdrWriter(std::string& out);

  void bytes(std::string_view run, std::size_t alignment = 1) {
    if (run.empty()) return;
    if (const std::size_t padding = (start_ - out_.size()) & (alignment - 1)) {
      out_.append(padding, '\0');
    }
    out_ += run;
  }
  void number(std::uint32_t value) {
    bytes({reinterpret_cast<const char*>(&value), sizeof value}, sizeof value);
  }
  void string(std::string_view text);

 private:
  std::string& out_;
  std::size_t start_ = 0;
};

/// Throws `mcap::Malformed`.
class CdrReader {
 public:
  explicit CdrReader(std::string_view message);

  std::string_view bytes(std::size_t count, std::size_t alignment = 1) {
    if (count != 0) fields_.bytes((left() - size_) & (alignment - 1));
    return fields_.bytes(count);
  }
  std::uint32_t number() { return mcap::Fields(bytes(4, 4)).take<std::uint32_t>(); }
  std::string_view string();

  [[nodiscard]] std::size_t left() const { return fields_.rest().size(); }

 private:
  mcap::Fields fields_;
  std::size_t size_ = 0;
};

/// A field in ROS's terms. An array of several dimensions is flat, and what ROS has no type for is
/// bytes.
struct RosField {
  enum class Kind : std::uint8_t { number, half, string, structure };

  explicit RosField(const Field& field);

  Kind kind = Kind::number;
  std::string_view type = "uint8";  ///< Unless it is a structure.
  std::size_t size = 1;             ///< Of one element, in the value.
  std::size_t count;
};

/// What a float of two bytes is. ROS has neither, so they go as `float32`, which loses nothing.
enum class Half : std::uint8_t { float16, bfloat16 };

/// The steps that turn values of one type into CDR and back. Neighbours that need no padding
/// between them are one step, so that an array of points is one copy.
class CdrPlan {
 public:
  /// For a type of fixed size, or an array.
  explicit CdrPlan(const Schema& type, Half half = Half::float16);

  /// The value must fit the type. It must be the message's last part.
  void write(CdrWriter& out, std::string_view value) const;
  /// Appends the value.
  void read(CdrReader& in, std::string& value) const;

  struct Step {
    enum class Kind : std::uint8_t { run, half, string, gap, repeat };

    Kind kind = Kind::run;
    std::size_t offset = 0;
    std::size_t size = 0;  ///< For `repeat`, of one element.
    std::size_t alignment = 1;
    std::size_t count = 1;
    std::vector<Step> steps{};
  };

 private:
  void for_each_item(std::size_t count, const auto& visit) const;

  Half half_;
  std::size_t fixed_bytes_ = 0;  ///< The whole value, or what comes before an array's items.
  std::vector<Step> fixed_;
  std::size_t item_bytes_ = 0;  ///< 0 unless it is an array.
  std::vector<Step> item_;
};

}  // namespace latchbus::tools::recording
