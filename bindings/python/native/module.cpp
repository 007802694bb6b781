// The module's entry, its conversions, and the functions that need no bus.
#include <chrono>
#include <cmath>
#include <exception>

#include "bindings.hpp"

namespace latchbus::python {
namespace {

py::handle package;

py::object checked(PyObject* object) {
  if (object == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(object);
}

[[noreturn]] void throw_wrong_type(py::handle given, const char* name, const char* wanted) {
  throw py::type_error(std::string(name) + " must be " + wanted + ", not " +
                       Py_TYPE(given.ptr())->tp_name);
}

[[noreturn]] void throw_out_of_range(py::handle given, const char* name, const std::string& range) {
  throw Error(Errc::invalid_argument,
              std::string(name) + " is " + std::string(py::repr(given)) + ", and must be " + range);
}

void require_plain_buffer(py::handle data) {
  PyObject* const object = data.ptr();
  if (PyBytes_Check(object) || PyByteArray_Check(object)) return;
  if (PyObject_CheckBuffer(object) == 0) {
    throw py::type_error(std::string("a value must be a str or a buffer, not ") +
                         Py_TYPE(object)->tp_name +
                         ". Send json.dumps(it), or give a type to put_as() or publisher()");
  }
  const py::object dtype = py::getattr(data, "dtype", py::none());
  if (!dtype.is_none() && py::bool_(py::getattr(dtype, "hasobject", py::none()))) {
    throw py::type_error(
        "this array holds Python objects, whose addresses mean nothing to another process. "
        "Convert it with astype()");
  }
}

Field field_from(py::handle field) {
  Field result{std::string(text_of(py::object(field.attr("name")), "a field's name")),
               static_cast<FieldKind>(whole_of(field.attr("kind"), "kind")),
               whole_of(field.attr("offset"), "offset"),
               whole_of(field.attr("size"), "size"),
               whole_of(field.attr("count"), "count"),
               {}};
  for (const py::handle member : field.attr("fields")) result.fields.push_back(field_from(member));
  for (const py::handle extent : field.attr("dimensions")) {
    result.dimensions.push_back(whole_of(extent, "a dimension"));
  }
  for (const py::handle item : field.attr("enumerators")) {
    const py::tuple pair = py::reinterpret_borrow<py::object>(item);
    if (pair.size() != 2) throw_out_of_range(item, "an enumerator", "a name and a value");
    const std::int64_t value = PyLong_AsLongLong(pair[1].ptr());
    if (PyErr_Occurred() != nullptr) throw py::error_already_set();
    result.enumerators.push_back({std::string(text_of(pair[0], "an enumerator's name")), value});
  }
  result.unit = text_of(py::object(field.attr("unit")), "a unit");
  result.evolves = py::bool_(field.attr("evolves"));
  if (const py::object encoding = field.attr("encoding"); !encoding.is_none()) {
    const py::object descriptor = encoding.attr("descriptor");
    const Bytes held(descriptor);
    const std::span<const std::byte> bytes = held;
    result.encoding = {
        std::string(text_of(py::object(encoding.attr("name")), "an encoding")),
        std::string(text_of(py::object(encoding.attr("descriptor_format")), "descriptor_format")),
        std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size())};
  }
  return result;
}

void set_python_error(const Error& error) {
  try {
    const py::object raised = from_package("Error").attr("_of")(
        static_cast<int>(error.code()), to_python(std::string_view(error.what())));
    PyErr_SetObject(py::type::handle_of(raised).ptr(), raised.ptr());
  } catch (py::error_already_set& instead) {
    instead.restore();  // A Ctrl-C that came during the call is raised by the first Python to run.
  }
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature.
void translate(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const Error& error) {
    set_python_error(error);
  }
}

py::object edit_for(const Diff::Edit& edit) {
  return record("Edit", {{"base_offset", edit.base_offset},
                         {"removed", edit.removed},
                         {"target_offset", edit.target_offset},
                         {"inserted", edit.inserted}});
}

void bind_diffs(py::module_& module) {
  module.def("diff_between", [](py::handle base, py::handle target) {
    const Bytes from(base);
    const Bytes to(target);
    const Diff diff = without_gil([&] { return Diff::between(from, to); });
    return to_python(diff.bytes());
  });
  module.def("diff_apply", [](py::handle diff, py::handle base) {
    const Bytes encoded(diff);
    const Bytes from(base);
    const std::vector<std::byte> target =
        without_gil([&] { return Diff::from_bytes(encoded).apply(from); });
    return to_python(std::span(target));
  });
  module.def("diff_hashes", [](py::handle encoded) {
    const Diff diff = Diff::from_bytes(Bytes(encoded));
    return py::make_tuple(diff.base_hash(), diff.target_hash());
  });
  module.def("diff_edits", [](py::handle encoded) {
    return list_of(Diff::from_bytes(Bytes(encoded)).edits(), edit_for);
  });
}

void bind_functions(py::module_& module) {
  module.def("hash_of", [](py::handle data) { return hash_of(Bytes(data)); });
  module.def("copy_of",
             [](py::handle data) { return to_python(std::span<const std::byte>(Bytes(data))); });
  module.def("validate_key", [](py::handle key) { validate_key(text_of(key, "key")); });
  module.def("validate_pattern",
             [](py::handle text) { validate_pattern(text_of(text, "pattern")); });
  module.def("matches", [](py::handle pattern, py::handle key) {
    return matches(text_of(pattern, "pattern"), text_of(key, "key"));
  });
  module.def("type_tag", [](py::handle schema) { return detail::tag_of(schema_from(schema)); });
  module.def("same_type", [](py::handle left, py::handle right) {
    return same_type(schema_from(left), schema_from(right));
  });
  module.def("cursor_text", [](py::handle text) {
    return (text.is_none() ? Cursor() : Cursor::parse(text_of(text, "a cursor"))).text();
  });
  module.def("scan_instructions", scan_instructions);
}

}  // namespace

py::object from_package(const char* name) { return package.attr(name); }

void forbid_construction(PyHeapTypeObject* type) {
  type->ht_type.tp_flags |= Py_TPFLAGS_DISALLOW_INSTANTIATION;
}

std::string_view text_of(py::handle text, const char* name) {
  if (!py::isinstance<py::str>(text)) throw_wrong_type(text, name, "a str");
  Py_ssize_t size = 0;
  const char* const letters = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (letters == nullptr) throw py::error_already_set();
  return {letters, static_cast<std::size_t>(size)};
}

std::vector<std::string> texts_of(py::handle texts, const char* name) {
  std::vector<std::string> strings;
  for (const py::handle text : texts) strings.emplace_back(text_of(text, name));
  return strings;
}

std::uint64_t whole_of(py::handle number, const char* name, std::uint64_t most) {
  if (PyIndex_Check(number.ptr()) == 0) throw_wrong_type(number, name, "an int");
  const std::uint64_t whole =
      PyLong_AsUnsignedLongLong(checked(PyNumber_Index(number.ptr())).ptr());
  if (PyErr_Occurred() != nullptr || whole > most) {
    PyErr_Clear();
    throw_out_of_range(number, name, "from 0 to " + std::to_string(most));
  }
  return whole;
}

Duration duration_of(py::handle seconds, const char* name) {
  const std::chrono::duration<double> time(PyFloat_AsDouble(seconds.ptr()));
  if (PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    throw_wrong_type(seconds, name, "a number of seconds");
  }
  if (std::isnan(time.count()) || time.count() < 0) throw_out_of_range(seconds, name, "0 or more");
  return time >= kForever - std::chrono::seconds(1) ? kForever : std::chrono::round<Duration>(time);
}

std::filesystem::path path_of(py::handle path) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(path.ptr(), static_cast<void*>(&encoded)) == 0) {
    throw py::error_already_set();
  }
  return std::string(py::reinterpret_steal<py::bytes>(encoded));
}

std::vector<KeyHash> key_hashes_of(py::handle pairs) {
  std::vector<KeyHash> result;
  for (const py::handle item : pairs) {
    const py::tuple pair = py::reinterpret_borrow<py::object>(item);
    if (pair.size() != 2) throw_out_of_range(item, "an item", "a key and a hash");
    result.push_back({std::string(text_of(pair[0], "key")), whole_of(pair[1], "hash")});
  }
  return result;
}

Schema schema_from(py::handle schema) {
  Schema result = field_from(schema);
  validate_schema(result);
  return result;
}

Bytes::Bytes(py::handle data) {
  if (py::isinstance<py::str>(data)) {
    bytes_ = std::as_bytes(std::span(text_of(data, "a value")));
    return;
  }
  require_plain_buffer(data);
  if (PyObject_GetBuffer(data.ptr(), &buffer_, PyBUF_SIMPLE) != 0) {
    PyErr_Clear();  // It has gaps, as a slice of an array does.
    const py::object gathered = checked(PyBytes_FromObject(data.ptr()));
    if (PyObject_GetBuffer(gathered.ptr(), &buffer_, PyBUF_SIMPLE) != 0) {
      throw py::error_already_set();
    }
  }
  bytes_ = {static_cast<const std::byte*>(buffer_.buf), static_cast<std::size_t>(buffer_.len)};
}

py::object to_python(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size goes along.
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

py::object to_python(const std::filesystem::path& path) {
  if (path.empty()) return py::none();
  return py::module_::import("pathlib").attr("Path")(
      checked(PyUnicode_DecodeFSDefault(path.c_str())));
}

py::object to_python(std::span<const std::byte> bytes) {
  return py::bytes(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

py::object to_python(Duration duration) {
  return py::float_(std::chrono::duration<double>(duration).count());
}

py::object to_python(const Schema& schema) {
  const auto pair_for = [](const Enumerator& each) {
    return py::make_tuple(to_python(each.name), each.value);
  };
  py::object encoding = py::none();
  if (schema.kind == FieldKind::encoded) {
    encoding =
        record("Encoding", {{"name", schema.encoding.name},
                            {"descriptor_format", schema.encoding.descriptor_format},
                            {"descriptor", py::object(py::bytes(schema.encoding.descriptor))}});
  }
  return record("Field", {{"name", schema.name},
                          {"kind", member_of("FieldKind", schema.kind)},
                          {"offset", schema.offset},
                          {"size", schema.size},
                          {"count", schema.count},
                          {"fields", py::tuple(list_of(schema.fields))},
                          {"dimensions", py::tuple(list_of(schema.dimensions))},
                          {"enumerators", py::tuple(list_of(schema.enumerators, pair_for))},
                          {"unit", schema.unit},
                          {"evolves", schema.evolves},
                          {"encoding", encoding}});
}

py::object record(const char* type, std::initializer_list<Named> fields) {
  const py::dict arguments;
  for (const Named& field : fields) arguments[field.name] = field.object;
  return from_package(type)(**arguments);
}

}  // namespace latchbus::python

PYBIND11_MODULE(_native, module) {
  using namespace latchbus::python;
  using namespace py::literals;

  package = py::module_::import("latchbus").release();
  py::register_local_exception_translator(translate);
  py::module_::import("os").attr("register_at_fork")(
      "before"_a = py::cpp_function(before_fork),
      "after_in_parent"_a = py::cpp_function(after_fork_in_parent),
      "after_in_child"_a = py::cpp_function(after_fork_in_child));
  answer_signals_during_waits();

  module.attr("VERSION") = LATCHBUS_VERSION;
  bind_functions(module);
  bind_diffs(module);
  bind_values(module);
  bind_filters(module);
  bind_messages(module);
  BusClass bus_class = bind_bus(module);
  bind_publisher(module, bus_class);
  bind_following(module, bus_class);
  bind_nodes(module, bus_class);
  bind_streams(module, bus_class);
  bind_services(module, bus_class);
  bind_transactions(module, bus_class);
}
