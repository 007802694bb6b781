// call: one request to a service, in the types that the service has.
#include <algorithm>
#include <chrono>
#include <thread>

#include "commands.hpp"
#include "common/quantities.hpp"
#include "common/text.hpp"
#include "common/value_type.hpp"
#include "value_format.hpp"

namespace latchbus::tools::cli {
namespace {

class TimeLimit {
 public:
  explicit TimeLimit(Duration total) : total_(total) {}

  [[nodiscard]] Duration left() const { return total_ - (Clock::now() - start_); }
  [[nodiscard]] std::string text() const { return seconds_text(total_) + " s"; }

 private:
  Duration total_;
  Clock::time_point start_ = Clock::now();
};

/// Its types are known only once a server or a client has opened it.
ServiceStats await_service(const Bus& bus, const std::string& name, const TimeLimit& limit) {
  constexpr Duration kPause = std::chrono::milliseconds(10);
  for (;; std::this_thread::sleep_for(std::min(kPause, limit.left()))) {
    const std::vector<ServiceStats> services = bus.services();
    const auto found = std::ranges::find(services, name, &ServiceStats::name);
    if (found != services.end()) return *found;
    if (limit.left() > Duration::zero()) continue;

    constexpr std::size_t kMaxShown = 200;
    std::vector<std::string> names(services.size());
    std::ranges::transform(services, names.begin(), &ServiceStats::name);
    throw NotThere(
        "no server of '" + name + "' came within " + limit.text() +
        (names.empty() ? "" : ". There are: " + shortened(joined(names, ", "), kMaxShown)));
  }
}

void print_reply(const Request& request, Output& output, ValueFormat& format, const Value& reply) {
  if (request.json) {
    output.line(format.json(reply).text("kind", "reply").str());
  } else if (output.is_terminal() || (reply.type_tag() != 0 && !request.raw)) {
    format.display(output, reply);
  } else {
    output.write(chars_of(reply.bytes()));
  }
}

void print_progress(const Request& request, Output& output, ValueFormat& format,
                    const Value& progress) {
  if (!request.json) return report("progress: " + format.preview(progress));
  output.line(format.json(progress).text("kind", "progress").str());
  output.flush();
}

}  // namespace

Status run_call(const Request& request, Output& output) {
  validate_key(request.key);
  std::string bytes = request.value || request.file ? given_value(request) : "";
  const TimeLimit limit(request.call_timeout);
  Bus bus = request.open_or_create_bus();
  const ServiceStats service = await_service(bus, request.key, limit);
  if (service.request_schema && !request.raw) {
    if (!request.value && !request.file) {
      throw std::invalid_argument("'" + request.key + "' takes a " + service.request_type +
                                  ", so give a VALUE or --file");
    }
    bytes = bytes_from_text(*service.request_schema, bytes);
  }

  Client<> client =
      bus.client_as(request.key, service.request_schema, service.reply_schema, {.max_calls = 1});
  Call<> call = client.send(bytes);
  ValueFormat format(bus);
  // Progress is no reason to wait past the time-out.
  while (const std::optional<Value> progress = call.next_progress(limit.left())) {
    print_progress(request, output, format, *progress);
    if (limit.left() <= Duration::zero()) break;
  }
  if (!call.wait({})) throw NotThere("'" + request.key + "' gave no reply within " + limit.text());
  try {
    print_reply(request, output, format, call.get());
  } catch (const Error& error) {
    if (error.code() != Errc::rejected) throw;
    throw std::runtime_error(std::string("the call failed: ") + error.what());
  }
  return Status::success;
}

}  // namespace latchbus::tools::cli
