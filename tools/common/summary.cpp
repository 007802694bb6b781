#include "common/summary.hpp"

#include <vector>

#include "common/array_json.hpp"
#include "common/quantities.hpp"
#include "common/struct_json.hpp"
#include "common/text.hpp"

namespace latchbus::tools {
namespace {

std::string field_summary(const Field& field, std::string_view holder);

std::string element_summary(const Field& field, std::string_view bytes) {
  if (field.kind == FieldKind::opaque) return bytes_summary(bytes);
  if (is_string(field)) return text_summary(bytes.substr(0, bytes.find('\0')));
  if (field.kind != FieldKind::structure) return leaf_to_json(field, bytes);
  std::string text = "{";
  for (const Field& member : field.fields) {
    if (text.size() > kMaxSummaryBytes) break;
    if (text.size() > 1) text += ',';
    text += quote(member.name) + ':' + field_summary(member, bytes);
  }
  return text + '}';
}

std::string field_summary(const Field& field, std::string_view holder) {
  const std::string_view bytes = holder.substr(field.offset, field.size * field.count);
  const std::vector<std::size_t> shape = json_shape(field);
  if (shape.empty()) return element_summary(field, bytes);
  return array_summary(shape, [&](std::size_t index) {
    std::size_t size = bytes.size();
    for (const std::size_t extent : shape) size /= extent;
    return element_summary(field, bytes.substr(index * size, size));
  });
}

}  // namespace

std::string array_summary(std::span<const std::size_t> shape,
                          const std::function<std::string(std::size_t)>& element) {
  constexpr std::size_t kFewElements = 9;  // A pose or a rotation matrix is worth seeing whole.
  constexpr std::size_t kSampleBytes = 16;
  std::size_t count = 1;
  std::string extents;
  for (const std::size_t extent : shape) {
    count *= extent;
    extents.append(extents.empty() ? "" : "x").append(std::to_string(extent));
  }
  const std::size_t limit = count <= kFewElements ? kMaxSummaryBytes / 2 : kSampleBytes;
  std::string elements;
  std::size_t shown = 0;
  for (; shown < count && elements.size() < limit; ++shown) {
    elements.append(shown == 0 ? "" : ",").append(element(shown));
  }
  std::string text = "[";
  if (shown < count || shape.size() > 1) text += extents + ": ";
  return text + elements + (shown < count ? ",...]" : "]");
}

std::string text_summary(std::string_view bytes) {
  constexpr std::size_t kSampleBytes = 60;
  const std::string start = shortened(bytes, kSampleBytes);
  // Bytes that are no text may have no first character to keep.
  return is_text(start) && (start != "..." || bytes == start) ? quote(start) : bytes_summary(bytes);
}

std::string bytes_summary(std::string_view bytes) {
  constexpr std::size_t kSampleBytes = 8;
  std::string text = "<";
  text += size_text(bytes.size());
  if (!bytes.empty()) text.append(": ").append(hex(bytes.substr(0, kSampleBytes)));
  return text + (bytes.size() > kSampleBytes ? "...>" : ">");
}

std::string struct_summary(const Schema& schema, std::string_view bytes) {
  return shortened(is_array_or_tensor(schema) ? field_summary(layout_of(schema, bytes), bytes)
                                              : field_summary(schema, bytes),
                   kMaxSummaryBytes);
}

}  // namespace latchbus::tools
