// Servers, requests, clients and calls.
#include "bindings.hpp"

namespace latchbus::python {
namespace {

using ServerHandle = Handle<Server<>>;
using RequestHandle = Handle<Request<>>;
using ClientHandle = Handle<Client<>>;
using CallHandle = Handle<Call<>>;

/// Calls `use` with a loan that no view can still write to, and otherwise with the bytes.
template <class Use>
auto with_message(py::handle data, Use&& use) {
  std::optional<decltype(use(Loan()))> result;
  const auto keep = [&](auto&& message) {
    result = use(std::forward<decltype(message)>(message));
    return true;
  };
  hand_over(data, keep, keep);
  return *std::move(result);
}

template <class T>
py::object lend_from(const Handle<T>& self, py::handle size, py::object schema) {
  const std::size_t bytes = whole_of(size, "size");
  Loan loan = self.slowly()->loan(bytes);
  return wrap(std::move(loan), std::move(schema));
}

template <class Take>
py::object take_request(const ServerHandle& self, Take&& take) {
  Bus bus = self.bus();
  std::optional<Request<>> request = take();
  return request ? py::cast(RequestHandle(*std::move(request), std::move(bus))) : py::none();
}

void bind_serving(py::module_& module) {
  bind_handle<Server<>>(module, "Server")
      .def("try_next",
           [](const ServerHandle& self) {
             return take_request(self, [&] { return self.quickly()->try_next(); });
           })
      .def("next",
           [](const ServerHandle& self, py::handle seconds) {
             const Duration timeout = duration_of(seconds, "timeout");
             return take_request(self, [&] { return self.slowly()->next(timeout); });
           })
      .def("interrupt", &ServerHandle::interrupt)
      .def("fd", [](const ServerHandle& self) { return self.quickly()->fd(); });

  using Self = const RequestHandle&;
  bind_handle<Request<>>(module, "Request")
      .def("value",
           [](Self self) {
             return wrap_read(self, [&] { return std::optional(self.quickly()->value()); });
           })
      .def("cancelled", [](Self self) { return self.quickly()->cancelled(); })
      .def("reply",
           [](Self self, py::handle data) {
             return with_message(data, [&](auto&& message) {
               return self.slowly()->reply(std::forward<decltype(message)>(message));
             });
           })
      .def("fail", taking_text(&Request<>::fail, "text"))
      .def("progress",
           [](Self self, py::handle data, py::handle schema) {
             const Bytes held(data);
             const std::span<const std::byte> bytes = held;
             const std::optional<Schema> type = schema_if_given(schema);
             return type ? self.slowly()->progress_as(*type, bytes)
                         : self.slowly()->progress(bytes);
           })
      .def("loan", lend_from<Request<>>);
}

void bind_calling(py::module_& module) {
  bind_handle<Client<>>(module, "Client")
      .def("send",
           [](const ClientHandle& self, py::handle data) {
             Bus bus = self.bus();
             Call<> call = with_message(data, [&](auto&& message) {
               return self.slowly()->send(std::forward<decltype(message)>(message));
             });
             return CallHandle(std::move(call), std::move(bus));
           })
      .def("loan", lend_from<Client<>>)
      .def("server_count", [](const ClientHandle& self) { return self.quickly()->server_count(); })
      .def("fd", [](const ClientHandle& self) { return self.slowly()->fd(); })
      .def("clear_fd", [](const ClientHandle& self) { self.quickly()->clear_fd(); });

  // A wait of no time keeps the GIL.
  using Self = const CallHandle&;
  static constexpr auto turn_for = [](Self self, Duration timeout) {
    return timeout > Duration::zero() ? self.slowly() : self.quickly();
  };
  bind_handle<Call<>>(module, "Call")
      .def("wait",
           [](Self self, py::handle seconds) {
             const Duration timeout = duration_of(seconds, "timeout");
             return turn_for(self, timeout)->wait(timeout);
           })
      .def("result",
           [](Self self) {
             return wrap_read(self, [&] { return std::optional(self.quickly()->get({})); });
           })
      .def("next_progress",
           [](Self self, py::handle seconds) {
             const Duration timeout = duration_of(seconds, "timeout");
             return wrap_read(self,
                              [&] { return turn_for(self, timeout)->next_progress(timeout); });
           })
      .def("cancel", [](Self self) { return self.quickly()->cancel(); });
}

py::object service_for(const ServiceStats& service) {
  const auto server_for = [](const ServerStats& server) {
    return record("ServerStats",
                  {{"process", static_cast<unsigned>(server.process)}, {"pid", server.pid}});
  };
  const auto client_for = [](const ClientStats& client) {
    return record("ClientStats", {{"process", static_cast<unsigned>(client.process)},
                                  {"pid", client.pid},
                                  {"waiting", client.waiting},
                                  {"running", client.running},
                                  {"max_calls", client.max_calls},
                                  {"payload_bytes", client.payload_bytes}});
  };
  return record("ServiceStats", {{"name", service.name},
                                 {"request_schema", service.request_schema},
                                 {"reply_schema", service.reply_schema},
                                 {"servers", list_of(service.servers, server_for)},
                                 {"clients", list_of(service.clients, client_for)}});
}

}  // namespace

py::object services_for(const std::vector<ServiceStats>& services) {
  return list_of(services, service_for);
}

void bind_services(py::module_& module, BusClass& bus_class) {
  using Self = const Handle<Bus>&;
  bind_serving(module);
  bind_calling(module);
  bus_class
      .def("server",
           [](Self self, py::handle name, py::handle request, py::handle reply,
              const py::dict& chosen) {
             const std::string_view text = text_of(name, "name");
             const std::optional<Schema> asked = schema_if_given(request);
             const std::optional<Schema> answered = schema_if_given(reply);
             ServerOptions options;
             read_option(chosen, "spin", options.spin);
             return open_from(
                 self, [&](Bus& bus) { return bus.server_as(text, asked, answered, options); });
           })
      .def("client",
           [](Self self, py::handle name, py::handle request, py::handle reply,
              const py::dict& chosen) {
             const std::string_view text = text_of(name, "name");
             const std::optional<Schema> asked = schema_if_given(request);
             const std::optional<Schema> answered = schema_if_given(reply);
             ClientOptions options;
             read_option(chosen, "max_calls", options.max_calls);
             read_option(chosen, "spin", options.spin);
             return open_from(
                 self, [&](Bus& bus) { return bus.client_as(text, asked, answered, options); });
           })
      .def("services", [](Self self) { return report(self, &Bus::services, services_for); });
}

}  // namespace latchbus::python
