// Which bytes are a value of a type, in a form that a hot call can test.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include <latchbus/schema.hpp>
#include <latchbus/tensor_layout.hpp>

namespace latchbus::detail {

class ValueRule {
 public:
  /// Admits any bytes.
  ValueRule() noexcept = default;
  /// The schema has passed `validate_schema`.
  explicit ValueRule(const Schema& schema) noexcept;

  [[nodiscard]] bool admits(std::span<const std::byte> bytes) const noexcept {
    if (is_tensor_) return TensorHeader::describes(bytes);
    if (step_ == 0) return bytes.size() == least_;
    // A value is under 4 GiB or is refused anyway, and the narrow division is the quicker.
    return bytes.size() >= least_ && static_cast<std::uint32_t>(bytes.size() - least_) % step_ == 0;
  }

 private:
  std::size_t least_ = 0;
  std::uint32_t step_ = 1;  // Between one size and the next. 0 if there is only one.
  bool is_tensor_ = false;
};

/// What `fits` asks of a value, as a sentence. Empty if the type's summary says all.
std::string form_of_values(const Schema& schema);

}  // namespace latchbus::detail
