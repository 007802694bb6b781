// A value of an encoded type as JSON, and back. Without a `Reflection`, it is `{"base64":"…"}`.
#pragma once

#include <string>
#include <string_view>

#include <latchbus/schema.hpp>

#include "common/encoded/reflection.hpp"
#include "common/json.hpp"

namespace latchbus::tools {

struct Decoded {
  /// JSON, or a summary. For a malformed value it shows the bytes, so that nothing is lost.
  std::string text;
  std::string fault{};      ///< What is malformed: the value, or its descriptor.
  bool has_fields = false;  ///< False if it shows the bytes.
};

Decoded decode(const Schema& schema, std::string_view bytes, const Selection& selection = {});

/// Throws `JsonError` if the value or its descriptor is malformed.
void require_well_formed(const Schema& schema, std::string_view bytes);

/// `former` is a value that this is an edit of, or is empty. It comes back as it was if the JSON is
/// its own. Throws `JsonError`, naming the field.
std::string encode(const Schema& schema, const Json& json, std::string former = "");

}  // namespace latchbus::tools
