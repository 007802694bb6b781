// A `KeyTemplate` whose fields have been found in a struct, so that filling it allocates nothing.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/key_template.hpp>
#include <latchbus/schema.hpp>

#include "keys/key.hpp"

namespace latchbus::detail {

/// Whether a key has something like "{symbol}", as opposed to a stray brace or "{6B29-FC40}".
bool seems_to_name_a_field(std::string_view key);

class StructKey {
 public:
  /// Throws `Errc::invalid_argument` for a stray brace, or a field that is absent or unsuitable.
  StructKey(std::string_view text, const Schema& schema);

  [[nodiscard]] bool has_fields() const noexcept { return !fields_.empty(); }
  /// The key, if it has no fields.
  [[nodiscard]] const std::string& literal() const noexcept { return template_.ending(); }

  /// False if the message's fields do not make a valid key.
  [[nodiscard]] bool fill(const std::byte* message, KeyName& name) const noexcept;

 private:
  KeyTemplate template_;
  std::vector<Field> fields_;  ///< For each placeholder, with its offset in the whole struct.
};

}  // namespace latchbus::detail
