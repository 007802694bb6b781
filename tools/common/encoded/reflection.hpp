// An encoded value as JSON, and back, from its type's descriptor alone.
//
// Neither descriptors nor values are trusted. Whatever is wrong with one is a `JsonError`.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/schema.hpp>

#include "common/json.hpp"

namespace latchbus::tools {

/// What to print of a value.
struct Selection {
  /// A summary, as in summary.hpp, in place of JSON.
  bool summary = false;
  /// If there are any, the outermost fields that no path leads into are left out.
  std::span<const std::string> paths{};

  [[nodiscard]] bool takes(std::string_view field) const;
};

/// One type of one encoding.
class Reflection {
 public:
  Reflection() = default;
  Reflection(const Reflection&) = delete;
  Reflection& operator=(const Reflection&) = delete;
  virtual ~Reflection() = default;

  /// On one line, and safe to print.
  [[nodiscard]] virtual std::string to_json(std::string_view bytes,
                                            const Selection& selection) const = 0;
  /// `former` is a value that this one is an edit of, or is empty. What it has that the descriptor
  /// does not explain is kept, where the encoding allows.
  [[nodiscard]] virtual std::string from_json(const Json& json, std::string_view former) const = 0;
  /// The outermost ones. Empty if a value may have any.
  [[nodiscard]] virtual std::vector<std::string> field_names() const = 0;
};

/// Null for a type that is not encoded, that has no descriptor, or whose encoding is unknown here.
/// Each thread remembers the last few, and those that failed.
std::shared_ptr<const Reflection> reflection_of(const Schema& schema);

// For the encodings
// ---------------------------------------------------------------------------------

/// `descriptor` is a FileDescriptorSet.
std::unique_ptr<Reflection> reflect_protobuf(const std::string& type, std::string_view descriptor);
/// `descriptor` is a binary schema, as in a .bfbs file.
std::unique_ptr<Reflection> reflect_flatbuffer(const std::string& type,
                                               std::string_view descriptor);

[[noreturn]] void refuse_at(const std::string& path, const std::string& fault);

/// The bytes of a number or a struct, where `path` names it in an error.
std::string fixed_from_json(const Field& field, const Json& json, const std::string& path);

/// Adds `"name":json` to the text of an object that is still open.
void add_member(std::string& object, std::string_view name, std::string_view json);

/// An array of `count` elements, or its summary.
std::string array_to_json(std::size_t count, bool summary,
                          const std::function<std::string(std::size_t)>& element);

}  // namespace latchbus::tools
