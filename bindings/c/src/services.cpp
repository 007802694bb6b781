// Servers, requests, clients and calls.
#include <new>

#include "handles.hpp"
#include "options.hpp"
#include "report.hpp"
#include "types.hpp"

using namespace latchbus;
using namespace latchbus::c;

struct latchbus_server {
  Server<> source;
};

struct latchbus_request {
  Request<> request;
  latchbus_value value;
};

struct latchbus_client {
  Client<> client;
};

struct latchbus_call {
  Call<> call;
};

namespace {

Request<>& request_of(latchbus_request* handle) { return given(handle, "request").request; }
Call<>& call_of(latchbus_call* handle) { return given(handle, "the call").call; }

template <class Handle>
auto& client_of(Handle* handle) {
  return given(handle, "client").client;
}

std::optional<Schema> type_or_bytes(const latchbus_schema* schema) {
  return schema != nullptr ? std::optional(schema_from(schema)) : std::nullopt;
}

template <class Take>
latchbus_status take_into(latchbus_request* into, Take&& take) noexcept {
  if (into == nullptr) return call([] { throw_null("the request to read into"); });
  into->request = {};
  return read_into(&into->value, [&]() -> std::optional<Value> {
    std::optional<Request<>> taken = take();
    if (!taken) return std::nullopt;
    into->request = *std::move(taken);
    return into->request.value();
  });
}

latchbus_server_stats server_for(Report& /*report*/, const ServerStats& server) {
  return {static_cast<std::uint32_t>(server.process), server.pid};
}

latchbus_client_stats client_for(Report& /*report*/, const ClientStats& client) {
  return {.process = static_cast<std::uint32_t>(client.process),
          .pid = client.pid,
          .waiting = client.waiting,
          .running = client.running,
          .max_calls = client.max_calls,
          .payload_bytes = client.payload_bytes};
}

latchbus_service_stats service_for(Report& report, const ServiceStats& service) {
  const auto described = [&](const std::optional<Schema>& schema) {
    return schema ? report.copy(schema_for(report, *schema)) : nullptr;
  };
  return {.name = report.text(service.name),
          .request_schema = described(service.request_schema),
          .reply_schema = described(service.reply_schema),
          .servers = report.pointers(service.servers, server_for),
          .server_count = service.servers.size(),
          .clients = report.pointers(service.clients, client_for),
          .client_count = service.clients.size()};
}

}  // namespace

latchbus_status latchbus_server_open(latchbus_bus* bus, const char* name,
                                     const latchbus_server_options* options,
                                     latchbus_server** server) {
  return create(server, [&] {
    const latchbus_server_options chosen = read_options(options);
    ServerOptions settings;
    settings.spin = duration_option(chosen.spin_ns, "spin_ns").value_or(settings.spin);
    return new latchbus_server{bus_of(bus).server_as(text_of(name, "name"),
                                                     type_or_bytes(chosen.request_schema),
                                                     type_or_bytes(chosen.reply_schema), settings)};
  });
}

void latchbus_server_close(latchbus_server* server) { delete server; }

latchbus_status latchbus_server_try_next(latchbus_server* server, latchbus_request* into) {
  return take_into(into, [&] { return given(server, "server").source.try_next(); });
}

latchbus_status latchbus_server_next(latchbus_server* server, int64_t timeout_ns,
                                     latchbus_request* into) {
  return take_into(into, [&] {
    return given(server, "server").source.next(duration_of(timeout_ns, "timeout_ns"));
  });
}

void latchbus_server_interrupt(latchbus_server* server) { interrupt(server); }

latchbus_status latchbus_server_fd(latchbus_server* server, int* fd) {
  return descriptor_of(server, fd);
}

latchbus_request* latchbus_request_new() { return new (std::nothrow) latchbus_request; }
void latchbus_request_free(latchbus_request* request) { delete request; }

void latchbus_request_clear(latchbus_request* request) {
  if (request == nullptr) return;
  request->request = {};
  latchbus_value_clear(&request->value);
}

const latchbus_value* latchbus_request_value(const latchbus_request* request) {
  return request != nullptr ? &request->value : nullptr;
}

bool latchbus_request_cancelled(const latchbus_request* request) {
  return request != nullptr && request->request.cancelled();
}

latchbus_status latchbus_request_borrow(latchbus_request* request, size_t size,
                                        latchbus_loan* into) {
  return call([&] {
    Loan& loan = emptied(into);
    loan = request_of(request).loan(size);
  });
}

latchbus_status latchbus_request_reply(latchbus_request* request, const void* data, size_t size) {
  return call([&] { return request_of(request).reply(bytes_of(data, size)); });
}

latchbus_status latchbus_request_reply_loan(latchbus_request* request, latchbus_loan* loan) {
  return call([&] { return request_of(request).reply(std::move(loan_of(loan))); });
}

latchbus_status latchbus_request_fail(latchbus_request* request, const char* text) {
  return call([&] { return request_of(request).fail(text_of(text, "text")); });
}

latchbus_status latchbus_request_progress(latchbus_request* request, const latchbus_schema* schema,
                                          const void* data, size_t size) {
  return call([&] {
    const std::span<const std::byte> bytes = bytes_of(data, size);
    return schema != nullptr ? request_of(request).progress_as(schema_from(schema), bytes)
                             : request_of(request).progress(bytes);
  });
}

latchbus_status latchbus_client_open(latchbus_bus* bus, const char* name,
                                     const latchbus_client_options* options,
                                     latchbus_client** client) {
  return create(client, [&] {
    const latchbus_client_options chosen = read_options(options);
    ClientOptions settings;
    settings.max_calls = size_option(chosen.max_calls).value_or(settings.max_calls);
    settings.spin = duration_option(chosen.spin_ns, "spin_ns").value_or(settings.spin);
    return new latchbus_client{bus_of(bus).client_as(text_of(name, "name"),
                                                     type_or_bytes(chosen.request_schema),
                                                     type_or_bytes(chosen.reply_schema), settings)};
  });
}

void latchbus_client_close(latchbus_client* client) { delete client; }

latchbus_status latchbus_client_server_count(const latchbus_client* client, size_t* count) {
  return call([&] { give(count, client_of(client).server_count()); });
}

latchbus_status latchbus_client_fd(latchbus_client* client, int* fd) {
  return call([&] { give(fd, client_of(client).fd()); });
}

latchbus_status latchbus_client_clear_fd(latchbus_client* client) {
  return call([&] { client_of(client).clear_fd(); });
}

latchbus_status latchbus_client_call(latchbus_client* client, const void* data, size_t size,
                                     int64_t timeout_ns, latchbus_value* into) {
  // `into` is emptied only afterwards, since `data` may be its own bytes.
  std::optional<Value> reply;
  const latchbus_status status = call([&] {
    given(into, "the value to read into");
    reply = client_of(client).call(bytes_of(data, size), duration_of(timeout_ns, "timeout_ns"));
  });
  if (status == LATCHBUS_OK) return read_into(into, [&] { return std::move(reply); });
  latchbus_value_clear(into);
  return status;
}

latchbus_status latchbus_client_send(latchbus_client* client, const void* data, size_t size,
                                     latchbus_call* into) {
  return call([&] {
    Call<>& pending = call_of(into) = {};
    pending = client_of(client).send(bytes_of(data, size));
  });
}

latchbus_status latchbus_client_try_send(latchbus_client* client, const void* data, size_t size,
                                         latchbus_call* into) {
  return call([&] {
    Call<>& pending = call_of(into) = {};
    return deliver(client_of(client).try_send(bytes_of(data, size)), &pending);
  });
}

latchbus_status latchbus_client_borrow(latchbus_client* client, size_t size, latchbus_loan* into) {
  return call([&] {
    Loan& loan = emptied(into);
    loan = client_of(client).loan(size);
  });
}

latchbus_status latchbus_client_send_loan(latchbus_client* client, latchbus_loan* loan,
                                          latchbus_call* into) {
  return call([&] {
    Call<>& pending = call_of(into) = {};
    pending = client_of(client).send(std::move(loan_of(loan)));
  });
}

latchbus_call* latchbus_call_new() { return new (std::nothrow) latchbus_call; }
void latchbus_call_free(latchbus_call* pending) { delete pending; }

void latchbus_call_clear(latchbus_call* pending) {
  if (pending != nullptr) pending->call = {};
}

latchbus_status latchbus_call_try_get(latchbus_call* pending, latchbus_value* into) {
  return read_into(into, [&] { return call_of(pending).try_get(); });
}

latchbus_status latchbus_call_get(latchbus_call* pending, int64_t timeout_ns,
                                  latchbus_value* into) {
  return read_into(into, [&] {
    return std::optional(call_of(pending).get(duration_of(timeout_ns, "timeout_ns")));
  });
}

latchbus_status latchbus_call_next_progress(latchbus_call* pending, int64_t timeout_ns,
                                            latchbus_value* into) {
  return read_into(
      into, [&] { return call_of(pending).next_progress(duration_of(timeout_ns, "timeout_ns")); });
}

latchbus_status latchbus_call_cancel(latchbus_call* pending, bool* withdrawn) {
  give(withdrawn, false);
  return call([&] { give(withdrawn, call_of(pending).cancel()); });
}

latchbus_status latchbus_services(const latchbus_bus* bus, const latchbus_service_list** services) {
  return create(services, [&] {
    return report_of(bus_of(bus).services(), [](Report& report, const auto& all) {
      return latchbus_service_list{report.pointers(all, service_for), all.size()};
    });
  });
}
