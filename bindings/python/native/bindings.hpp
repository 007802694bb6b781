// The parts of `latchbus._native`, and what they share. Its types are in _native.pyi.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <utility>

#include "convert.hpp"
#include "handle.hpp"

namespace latchbus::python {

using BusClass = py::class_<Handle<Bus>>;

void bind_values(py::module_& module);
void bind_publisher(py::module_& module, BusClass& bus_class);
BusClass bind_bus(py::module_& module);
void bind_following(py::module_& module, BusClass& bus_class);
void bind_nodes(py::module_& module, BusClass& bus_class);
void bind_streams(py::module_& module, BusClass& bus_class);
void bind_services(py::module_& module, BusClass& bus_class);
void bind_transactions(py::module_& module, BusClass& bus_class);
void bind_filters(py::module_& module);
void bind_messages(py::module_& module);

/// `None`, or an object that needs the bus no longer. `bus` is asked for a type not seen before.
py::object wrap(std::optional<Value>&& value, const Bus& bus);
py::object wrap(std::optional<Update>&& update, const Bus& bus);
py::object wrap(std::optional<Message>&& message, const Bus& bus);
py::object wrap(std::optional<NodeEvent>&& event, const Bus& bus);
py::object wrap(Loan loan, py::object schema);

/// Gives `take` a loan that no view can still write to, and `copy` the bytes of any other data.
/// Unless that returns true, a loan stays with its owner.
void hand_over(py::handle data, const std::function<bool(Loan&&)>& take,
               const std::function<bool(std::span<const std::byte>)>& copy);

py::object services_for(const std::vector<ServiceStats>& services);

/// Wraps what `read` gives. Its turn has ended by then, so the GIL is back.
template <class T, class Read>
py::object wrap_read(const Handle<T>& handle, Read&& read) {
  const Bus bus = handle.bus();
  return wrap(read(), bus);
}

/// Empty if the `try_` call met only what the other would wait out. Any other failure is met again
/// through the other, whose error has the full message.
template <class Try, class Insist>
auto attempt(bool may_wait, Try&& try_it, Insist&& insist) -> std::optional<decltype(insist())> {
  if (!may_wait) {
    auto result = try_it();
    if (result) return *std::move(result);
    if (result.error() == Errc::busy || result.error() == Errc::full) return std::nullopt;
  }
  return insist();
}

/// For classes that only the module may make. An empty instance would crash its first method.
void forbid_construction(PyHeapTypeObject* type);

template <class T>
py::class_<Handle<T>> bind_handle(py::module_& module, const char* name) {
  py::class_<Handle<T>> handle(module, name, py::custom_type_setup(forbid_construction));
  handle.def("close", &Handle<T>::close).def_property_readonly("closed", &Handle<T>::closed);
  return handle;
}

/// What subscribers, stream readers and durables have in common.
template <class T>
py::class_<Handle<T>> bind_source(py::module_& module, const char* name) {
  return bind_handle<T>(module, name)
      .def("try_next",
           [](const Handle<T>& self) {
             // A stream's sources may wait for a lock or for the disk.
             constexpr bool kNeverWaits = std::is_same_v<T, Subscriber>;
             return wrap_read(
                 self, [&] { return (kNeverWaits ? self.quickly() : self.slowly())->try_next(); });
           })
      .def("next",
           [](const Handle<T>& self, py::handle seconds) {
             const Duration timeout = duration_of(seconds, "timeout");
             return wrap_read(self, [&] { return self.slowly()->next(timeout); });
           })
      .def("interrupt", &Handle<T>::interrupt)
      .def("fd", [](const Handle<T>& self) { return self.quickly()->fd(); });
}

/// The method for a member that takes one string, and may wait.
template <class T, class Result>
auto taking_text(Result (T::*member)(std::string_view), const char* parameter) {
  return [=](const Handle<T>& self, py::handle argument) {
    const std::string_view text = text_of(argument, parameter);
    return std::invoke(member, *self.slowly(), text);
  };
}

/// A handle for what `open` makes from the parent's object.
template <class Parent, class Open>
auto open_from(const Handle<Parent>& parent, Open&& open) {
  Bus bus = parent.bus();
  auto opened = open(*parent.slowly());
  return Handle(std::move(opened), std::move(bus));
}

/// The package's form of what `ask` gives, which runs without the GIL.
template <class T, class Ask, class Convert>
py::object report(const Handle<T>& handle, Ask&& ask, Convert&& convert) {
  const auto answer = std::invoke(ask, *handle.slowly());
  return convert(answer);
}

}  // namespace latchbus::python
