// Between Python's objects and the library's. Arguments are converted here rather than by pybind11,
// so that an error names the argument and not the native function. All of it needs the GIL.
#pragma once

#include <pybind11/pybind11.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <latchbus/latchbus.hpp>

namespace latchbus::python {

namespace py = pybind11;

/// A name from the Python half of the package.
py::object from_package(const char* name);

// From Python -------------------------------------------------------------------------------------

/// Good while `text` lives.
std::string_view text_of(py::handle text, const char* name);
std::vector<std::string> texts_of(py::handle texts, const char* name);
std::uint64_t whole_of(py::handle number, const char* name,
                       std::uint64_t most = std::numeric_limits<std::uint64_t>::max());
inline FilterId filter_id_of(py::handle id) {
  return static_cast<FilterId>(whole_of(id, "id", std::numeric_limits<FilterId>::max()));
}
Duration duration_of(py::handle seconds, const char* name);
std::filesystem::path path_of(py::handle path);
std::vector<KeyHash> key_hashes_of(py::handle pairs);
/// Checked by `validate_schema`.
Schema schema_from(py::handle schema);
inline std::optional<Schema> schema_if_given(py::handle schema) {
  return schema.is_none() ? std::nullopt : std::optional(schema_from(schema));
}

/// A string as UTF-8, or any buffer's bytes in C order. They stay put while this lives.
class Bytes {
 public:
  explicit Bytes(py::handle data);
  Bytes(const Bytes&) = delete;
  Bytes& operator=(const Bytes&) = delete;
  ~Bytes() { PyBuffer_Release(&buffer_); }

  operator std::span<const std::byte>() const noexcept { return bytes_; }

 private:
  Py_buffer buffer_{};
  std::span<const std::byte> bytes_;
};

/// Sets `field` from the entry of that name, unless that is `None` or absent.
template <class T>
void read_option(const py::dict& options, const char* name, T& field) {
  const py::handle given = PyDict_GetItemString(options.ptr(), name);
  if (!given || given.is_none()) return;
  if constexpr (requires { field.has_value(); }) {
    read_option(options, name, field.emplace());
  } else if constexpr (std::is_same_v<T, bool>) {
    field = py::bool_(py::reinterpret_borrow<py::object>(given));
  } else if constexpr (std::is_same_v<T, Duration>) {
    field = duration_of(given, name);
  } else if constexpr (std::is_same_v<T, std::string>) {
    field = text_of(given, name);
  } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
    field = path_of(given);
  } else if constexpr (std::is_enum_v<T>) {
    field = static_cast<T>(whole_of(given, name));
  } else {
    field = static_cast<T>(whole_of(given, name, std::numeric_limits<T>::max()));
  }
}

// To Python ---------------------------------------------------------------------------------------

/// Bytes that are not UTF-8 are shown as escapes.
py::object to_python(std::string_view text);
inline py::object to_python(const std::string& text) { return to_python(std::string_view(text)); }
/// `None` if it is empty.
py::object to_python(const std::filesystem::path& path);
py::object to_python(std::span<const std::byte> bytes);
py::object to_python(Duration duration);
py::object to_python(const Schema& schema);
inline py::object to_python(py::object object) { return object; }
py::object to_python(std::integral auto number) { return py::cast(number); }

template <class T>
py::object to_python(const std::optional<T>& maybe) {
  return maybe ? to_python(*maybe) : py::none();
}

template <class Items, class Convert>
py::list list_of(const Items& items, Convert&& convert) {
  py::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

template <class Items>
py::list list_of(const Items& items) {
  return list_of(items, [](const auto& item) { return to_python(item); });
}

/// A member of the package's enumeration of that name.
template <class Enum>
py::object member_of(const char* enumeration, Enum member) {
  return from_package(enumeration)(static_cast<int>(member));
}

struct Named {
  template <class T>
  Named(const char* field, const T& value) : name(field), object(to_python(value)) {}

  const char* name;
  py::object object;
};

/// An instance of the package's class of that name.
py::object record(const char* type, std::initializer_list<Named> fields);

}  // namespace latchbus::python
