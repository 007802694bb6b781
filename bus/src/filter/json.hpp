// A parsed JSON object. json.cpp has simdjson behind it; json_left_out.cpp is for builds without.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

namespace latchbus::detail {

class EventState;

/// A name with more dots and subscripts than this finds nothing in JSON.
inline constexpr std::size_t kMaxJsonNameDepth = 64;

class JsonDocument {
 public:
  virtual ~JsonDocument() = default;

  /// Keeps a copy. False unless the text is a JSON object.
  virtual bool parse(std::string_view text) = 0;
  /// Offers each value for which the event has a slot. They last until the next `parse`.
  virtual void offer_to(EventState& event) = 0;
};

bool has_json_support() noexcept;
/// Throws unless `has_json_support()`.
std::unique_ptr<JsonDocument> make_json_document();

}  // namespace latchbus::detail
