// A large value on one short line, for people. Every field is there, but a long array is its shape
// and its first elements, as in `{"width":1280,"pixels":[720x1280x3: 12,13,14,...]}`.
//
// A summary is safe to print, and its cost does not grow with the arrays that it leaves out.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include <latchbus/schema.hpp>

namespace latchbus::tools {

/// Whatever makes a summary stops once it has this much.
inline constexpr std::size_t kMaxSummaryBytes = 400;

/// `element` gives the summary of one element, numbered straight through.
std::string array_summary(std::span<const std::size_t> shape,
                          const std::function<std::string(std::size_t)>& element);

/// The start of a text, in quotes. Other bytes go to `bytes_summary`.
std::string text_summary(std::string_view bytes);

/// Such as `<2.6 MiB: 00ff00ff00ff00ff...>`.
std::string bytes_summary(std::string_view bytes);

/// For any type but an encoded one. The bytes must fit it.
std::string struct_summary(const Schema& schema, std::string_view bytes);

}  // namespace latchbus::tools
