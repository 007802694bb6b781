// How the values on one channel lie in its messages. docs/recording.md has the table.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include <latchbus/schema.hpp>

#include "mcap/records.hpp"
#include "recording/cdr.hpp"
#include "recording/ros_schema.hpp"
#include "recording/tensor_messages.hpp"

namespace latchbus::tools::recording {

enum class Style : std::uint8_t {
  bytes,    ///< The message is the value.
  encoded,  ///< The same, and the channel's encoding and schema are its type. As any other tool's.
  text,
  cdr,
  tensor,
  image,
  // These two are no values, but small JSON objects.
  erase,
  missed,
};

/// Throws `mcap::Malformed` if the channel has one that this release does not know.
Style style_of(const mcap::Channel& channel);
/// Whether `latchbus` made the channel, in whatever file it now is.
bool is_own(const mcap::Channel& channel);

class Form {
 public:
  /// For a file that is being played. Throws `mcap::Malformed`.
  Form(const mcap::Channel& channel, const mcap::Schema* schema);

  /// All but the ids and the topic.
  [[nodiscard]] const mcap::Channel& channel() const { return channel_; }
  [[nodiscard]] const mcap::Schema* schema() const { return schema_ ? &*schema_ : nullptr; }
  /// Null for bytes.
  [[nodiscard]] const Schema* type() const { return type_ ? &*type_ : nullptr; }

  /// Appends a value's message.
  void write(std::string_view value, std::string_view key, mcap::Time time, std::string& out) const;
  /// The value, which lies in the message or in `room`. Throws `mcap::Malformed`.
  std::string_view read(std::string_view message, std::string& room) const;

 private:
  friend class Forms;

  mcap::Channel channel_;
  std::optional<mcap::Schema> schema_;
  Style style_;
  std::optional<Schema> type_;
  std::optional<CdrPlan> plan_;
  std::optional<TensorMessage> tensor_;
  DType dtype_{};
  std::size_t rank_ = 0;
  Colours colours_ = Colours::rgb;
};

/// Chooses the form of each value that is recorded. A form lasts as long as this object.
class Forms {
 public:
  explicit Forms(Colours colours);

  /// JSON and other text go so that viewers can show them.
  const Form& of_bytes(std::string_view value);
  /// `type` is known by its address. A tensor becomes an image only if that is wanted.
  const Form& of_typed(const Schema& type, std::string_view value, bool wants_image);

  const Form binary;
  const Form erase;
  const Form missed;

 private:
  Form make(const Schema& type, Style style, const std::optional<TensorHeader>& header);

  Colours colours_;
  Form text_;
  Form json_object_;
  Form json_array_;
  UniqueNames type_names_;
  std::map<std::tuple<const Schema*, Style, DType, std::size_t>, Form> typed_;
};

}  // namespace latchbus::tools::recording
