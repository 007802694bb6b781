// The type that a `--type` option names, and a person's or a device's text as a value of it.
#pragma once

#include <string>
#include <string_view>

#include <latchbus/schema.hpp>

#include "common/json.hpp"

namespace latchbus::tools {

/// For help texts and messages.
inline constexpr std::string_view kTypeWords =
    "tensor, bool, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64";

/// One of `kTypeWords` gives the C++ type of that kind and width, such as `float` for "f32", and
/// "f32[]" gives an `Array` of it. Any other word names a file that holds a schema as JSON, or one
/// line of an export. Throws `std::invalid_argument`.
Schema type_named(const std::string& word);

/// A truth value for true, false, 1, 0, on or off, in any letter case. Otherwise a string.
Json truth_from_text(const std::string& text);

/// The bytes of a value that is given as text. A struct or an array is JSON. A number, an
/// enumerator or a string may also stand bare, and a `bool` may be true, false, 1, 0, on or off.
/// Throws `std::invalid_argument`, naming the field and the fault. Text is never taken as bytes.
/// Given the `former` bytes, it keeps those of them that no field shows.
std::string bytes_from_text(const Schema& type, std::string_view text, std::string former = "");

/// Replaces the part of a value that a path such as "joints[2].angle" leads to, with text as above.
void set_field(const Schema& type, std::string_view path, std::string_view text,
               std::string& bytes);

}  // namespace latchbus::tools
