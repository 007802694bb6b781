#include "recording/tensor_messages.hpp"

#include <cstring>
#include <vector>

#include "common/text.hpp"
#include "recording/ros_schema.hpp"

namespace latchbus::tools::recording {
namespace {

constexpr mcap::Time kNanosecondsInASecond = 1'000'000'000;

TensorHeader header_in(std::string_view tensor) {
  TensorHeader header;
  std::memcpy(&header, tensor.data(), sizeof header);
  return header;
}

std::string_view chars_of_header(const TensorHeader& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

/// Starts a tensor, and returns the size that it must reach.
std::size_t begin_tensor(DType dtype, const std::vector<std::size_t>& shape, std::string& tensor) {
  const Result<TensorHeader> header = TensorHeader::try_make(dtype, shape);
  if (!header) throw mcap::Malformed("a tensor's shape is too large");
  tensor = chars_of_header(*header);
  return header->value_bytes();
}

void require_size(const std::string& tensor, std::size_t size) {
  if (tensor.size() != size) throw mcap::Malformed("a tensor's elements do not fill its shape");
}

/// A complex number is two of these.
Field number_of(DType dtype) {
  const std::string_view name = to_string(dtype);
  FieldKind kind = FieldKind::floating;
  if (dtype == DType::boolean) kind = FieldKind::boolean;
  if (name.starts_with("int")) kind = FieldKind::signed_integer;
  if (name.starts_with("uint")) kind = FieldKind::unsigned_integer;
  return {
      std::string(name), kind, 0, size_of(dtype) / (name.starts_with("complex") ? 2 : 1), 1, {}};
}

std::uint32_t channels_of(const TensorHeader& header) {
  return header.rank == 3 ? header.shape[2] : 1;
}

/// Empty if it is no picture.
std::string image_encoding(const TensorHeader& header, Colours colours) {
  if (header.rank != 2 && header.rank != 3) return "";
  const std::uint32_t channels = channels_of(header);
  if (header.dtype == DType::uint8 && (channels == 3 || channels == 4)) {
    return std::string(colours == Colours::rgb ? "rgb" : "bgr") + (channels == 3 ? "8" : "a8");
  }
  if (channels != 1) return "";
  if (header.dtype == DType::uint8) return "mono8";
  if (header.dtype == DType::uint16) return "mono16";
  return header.dtype == DType::float32 ? "32FC1" : "";
}

}  // namespace

std::optional<TensorHeader> plain_header_of(std::string_view value) {
  if (!TensorHeader::describes(bytes_of(value))) return std::nullopt;
  const TensorHeader header = header_in(value);
  const Result<TensorHeader> plain =
      TensorHeader::try_make(header.dtype, std::span(header.shape).first(header.rank));
  return plain && value.starts_with(chars_of_header(*plain)) ? std::optional(header) : std::nullopt;
}

TensorMessage::TensorMessage(DType dtype)
    : dtype_(dtype),
      elements_(array_schema(number_of(dtype)),
                dtype == DType::bfloat16 ? Half::bfloat16 : Half::float16) {}

mcap::Schema TensorMessage::schema() const {
  std::string name(to_string(dtype_));
  const std::string remark = name.starts_with("complex") ? "  # Real, imaginary, real, ..." : "";
  name[0] = static_cast<char>(name[0] - 'a' + 'A');
  return {.name = "latchbus_tensors/msg/" + name,
          .encoding = "ros2msg",
          .data = "uint32[] shape\n" + std::string(RosField(number_of(dtype_)).type) + "[] data" +
                  remark + "\n"};
}

void TensorMessage::write(CdrWriter& out, std::string_view tensor) const {
  const TensorHeader header = header_in(tensor);
  out.number(header.rank);
  for (std::size_t axis = 0; axis < header.rank; ++axis) out.number(header.shape[axis]);
  elements_.write(out, tensor.substr(sizeof header));
}

void TensorMessage::read(CdrReader& in, std::string& tensor) const {
  const std::uint32_t rank = in.number();
  if (rank > kMaxRank) throw mcap::Malformed("a tensor has too many dimensions");
  std::vector<std::size_t> shape(rank);
  for (std::size_t& extent : shape) extent = in.number();
  const std::size_t size = begin_tensor(dtype_, shape, tensor);
  elements_.read(in, tensor);
  require_size(tensor, size);
}

bool is_picture(const TensorHeader& header) {
  return !image_encoding(header, Colours::rgb).empty();
}

mcap::Schema image_schema() {
  return {.name = "sensor_msgs/msg/Image",
          .encoding = "ros2msg",
          .data =
              "std_msgs/Header header\nuint32 height\nuint32 width\nstring encoding\n"
              "uint8 is_bigendian\nuint32 step\nuint8[] data\n" +
              ros_separator("std_msgs/Header") +
              "builtin_interfaces/Time stamp\nstring frame_id\n" +
              ros_separator("builtin_interfaces/Time") + "int32 sec\nuint32 nanosec\n"};
}

void write_image(CdrWriter& out, std::string_view tensor, Colours colours, std::string_view frame,
                 mcap::Time time) {
  const TensorHeader header = header_in(tensor);
  const std::string_view pixels = tensor.substr(sizeof header);
  out.number(static_cast<std::uint32_t>(time / kNanosecondsInASecond));
  out.number(static_cast<std::uint32_t>(time % kNanosecondsInASecond));
  out.string(frame);
  out.number(header.shape[0]);
  out.number(header.shape[1]);
  out.string(image_encoding(header, colours));
  out.bytes({"\0", 1});  // Not big-endian.
  out.number(
      static_cast<std::uint32_t>(size_of(header.dtype) * header.shape[1] * channels_of(header)));
  out.number(static_cast<std::uint32_t>(pixels.size()));
  out.bytes(pixels);
}

void read_image(CdrReader& in, DType dtype, std::size_t rank, std::string& tensor) {
  in.bytes(8, 4);  // The time.
  in.string();     // The frame.
  std::vector<std::size_t> shape{in.number(), in.number()};
  const std::string_view encoding = in.string();
  if (rank == 3) {
    const bool has_colours = encoding.starts_with("rgb") || encoding.starts_with("bgr");
    shape.push_back(has_colours ? encoding.size() - 1 : 1);  // A letter for each, and then "8".
  }
  in.bytes(1);  // The byte order.
  in.number();  // The bytes in a row.
  const std::size_t size = begin_tensor(dtype, shape, tensor);
  tensor += in.bytes(in.number());
  require_size(tensor, size);
}

}  // namespace latchbus::tools::recording
