// Filters without a bus. Python has no `Event`: it gives a dict, JSON or a struct to each match.
#include <map>
#include <variant>

#include "bindings.hpp"

namespace latchbus::python {
namespace {

using OwnedScalar = std::variant<bool, std::int64_t, std::uint64_t, double, std::string>;
using Attributes = std::vector<std::pair<std::string, OwnedScalar>>;

OwnedScalar whole_from(py::handle whole) {
  if (whole < py::int_(INT64_MIN) || whole > py::int_(UINT64_MAX)) return whole.cast<double>();
  if (whole < py::int_(0)) return whole.cast<std::int64_t>();
  return whole.cast<std::uint64_t>();
}

/// Names members as JSON's are named: `a.b` and `list[2]`.
void flatten(const std::string& name, py::handle value, int depth, Attributes& into) {
  constexpr int kMaxDepth = 64;
  if (depth > kMaxDepth) throw Error(Errc::invalid_argument, "an event is nested over 64 deep");
  if (value.is_none()) return;
  if (PyBool_Check(value.ptr())) {
    into.emplace_back(name, value.ptr() == Py_True);
  } else if (PyFloat_Check(value.ptr())) {
    into.emplace_back(name, PyFloat_AsDouble(value.ptr()));
  } else if (PyLong_Check(value.ptr())) {
    into.emplace_back(name, whole_from(value));
  } else if (py::isinstance<py::str>(value) || py::isinstance<py::bytes>(value)) {
    into.emplace_back(name, value.cast<std::string>());
  } else if (py::hasattr(value, "items")) {
    for (const py::handle item : value.attr("items")()) {
      const py::tuple pair = py::reinterpret_borrow<py::object>(item);
      const std::string member(text_of(pair[0], "an attribute's name"));
      flatten(depth == 0 ? member : std::string(name).append(".").append(member), pair[1],
              depth + 1, into);
    }
  } else if (py::isinstance<py::list>(value) || py::isinstance<py::tuple>(value)) {
    std::size_t position = 0;
    for (const py::handle item : value) {
      flatten(name + '[' + std::to_string(position++) + ']', item, depth + 1, into);
    }
  } else if (py::hasattr(value, "tolist")) {  // One of NumPy's.
    flatten(name, value.attr("tolist")(), depth + 1, into);
  } else {
    throw py::type_error("attribute '" + name + "' is a " + Py_TYPE(value.ptr())->tp_name +
                         ", and filters test only booleans, numbers and strings");
  }
}

/// The events that one filter or index reuses. No Python code runs between filling one and matching
/// it, so the GIL keeps other threads out.
class Events {
 public:
  template <class Match>
  auto match(py::handle data, py::handle schema, Match&& match) {
    if (schema.is_none() && py::hasattr(data, "items")) return match(with_attributes(data));
    const Bytes bytes(data);
    return match(schema.is_none() ? with_json(bytes) : with_struct(bytes, schema));
  }

 private:
  Event& with_attributes(py::handle mapping) {
    // An event remembers every name, which must not become a leak when names never repeat.
    constexpr Attribute kTooManyNames{2 * kMaxIndexAttributes};
    Attributes attributes;
    flatten("", mapping, 0, attributes);
    if (highest_ > kTooManyNames) {
      plain_ = Event();
      highest_ = {};
    }
    plain_.clear();
    for (const auto& [name, value] : attributes) {
      const Attribute attribute = plain_.attribute(name);
      highest_ = std::max(highest_, attribute);
      std::visit([&](const auto& scalar) { plain_.set(attribute, scalar); }, value);
    }
    return plain_;
  }

  Event& with_json(std::span<const std::byte> text) {
    if (!plain_.read_json({reinterpret_cast<const char*>(text.data()), text.size()})) {
      throw Error(Errc::invalid_argument,
                  "this event is not a JSON object. If it is a struct, give its schema too");
    }
    return plain_;
  }

  Event& with_struct(std::span<const std::byte> bytes, py::handle schema) {
    const auto tag = schema.attr("type_tag").cast<std::uint64_t>();
    if (!by_type_.contains(tag)) by_type_.try_emplace(tag, schema_from(schema));
    Event& event = by_type_.at(tag);
    event.read_struct(bytes);
    return event;
  }

  Event plain_;
  Attribute highest_{};
  std::map<std::uint64_t, Event> by_type_;
};

template <class Matcher>
struct WithEvents {
  Matcher matcher;
  Events events{};
};
using AnyFilter = WithEvents<Filter>;
using AnyIndex = WithEvents<FilterIndex>;

py::object stats_of(const AnyIndex& self) {
  const FilterIndexStats stats = self.matcher.stats();
  return record("FilterIndexStats", {{"filters", stats.filters},
                                     {"bytes", stats.bytes},
                                     {"trees", stats.trees},
                                     {"rebuilds", stats.rebuilds},
                                     {"rebuilding", stats.rebuilding},
                                     {"simd", stats.simd}});
}

template <class Self>
py::class_<Self> bind_matcher(py::module_& module, const char* name) {
  return py::class_<Self>(module, name, py::custom_type_setup(forbid_construction))
      .def("check",
           [](const Self& self, py::handle schema) { self.matcher.check(schema_from(schema)); });
}

}  // namespace

void bind_filters(py::module_& module) {
  bind_matcher<AnyFilter>(module, "Filter")
      .def("attributes", [](const AnyFilter& self) { return list_of(self.matcher.attributes()); })
      .def("matches", [](AnyFilter& self, py::handle data, py::handle schema) {
        return self.events.match(data, schema,
                                 [&](Event& event) { return self.matcher.matches(event); });
      });
  module.def("parse_filter",
             [](py::handle text) { return AnyFilter{Filter(text_of(text, "a filter"))}; });

  bind_matcher<AnyIndex>(module, "FilterIndex")
      .def("add", [](AnyIndex& self,
                     py::handle text) { return self.matcher.add(text_of(text, "a filter")); })
      .def("remove",
           [](AnyIndex& self, py::handle id) { return self.matcher.remove(filter_id_of(id)); })
      .def("match",
           [](AnyIndex& self, py::handle data, py::handle schema) {
             return list_of(self.events.match(data, schema, [&](Event& event) {
               const std::span<const FilterId> ids = self.matcher.match(event);
               return std::vector(ids.begin(), ids.end());
             }));
           })
      .def("rebuild", [](AnyIndex& self) { without_gil([&] { self.matcher.rebuild(); }); })
      .def("size", [](const AnyIndex& self) { return self.matcher.size(); })
      .def("stats", stats_of);
  module.def("make_filter_index",
             [](bool adaptive) { return AnyIndex{FilterIndex({.adaptive = adaptive})}; });
}

}  // namespace latchbus::python
