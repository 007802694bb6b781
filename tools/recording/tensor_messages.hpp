// A tensor as a ROS 2 message: its shape and its elements, or else a `sensor_msgs/Image`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <latchbus/tensor_layout.hpp>

#include "mcap/records.hpp"
#include "recording/cdr.hpp"

namespace latchbus::tools::recording {

/// Empty unless the value is a tensor whose header follows from its element type and shape alone.
std::optional<TensorHeader> plain_header_of(std::string_view value);

class TensorMessage {
 public:
  explicit TensorMessage(DType dtype);

  [[nodiscard]] mcap::Schema schema() const;
  void write(CdrWriter& out, std::string_view tensor) const;
  void read(CdrReader& in, std::string& tensor) const;

 private:
  DType dtype_;
  CdrPlan elements_;
};

/// The order of a picture's colours.
enum class Colours : std::uint8_t { rgb, bgr };

/// Whether viewers can show it: it is height x width, or height x width x channels, with one
/// channel of `uint8`, `uint16` or `float32`, or three or four of `uint8`.
bool is_picture(const TensorHeader& header);

mcap::Schema image_schema();
void write_image(CdrWriter& out, std::string_view tensor, Colours colours, std::string_view frame,
                 mcap::Time time);
/// The message cannot tell the shape {h, w} from {h, w, 1}, so the channel has the rank.
void read_image(CdrReader& in, DType dtype, std::size_t rank, std::string& tensor);

}  // namespace latchbus::tools::recording
