// consume, and durable ls, rewind and rm.
#include "commands.hpp"
#include "common/stop_signal.hpp"
#include "common/text.hpp"
#include "follow.hpp"
#include "job.hpp"
#include "stream_format.hpp"

namespace latchbus::tools::cli {
namespace {

void print_and_acknowledge(const Message& message, const std::string& line, Output& output,
                           const OutputReader& reader) {
  // If any of these throws, the message goes back to the durable.
  output.line(line);
  output.flush();
  reader.wait_until_read();
  if (message.ack()) return;
  report("message " + std::to_string(message.offset()) + " was taken back before it had been " +
         "read, so it may come again. If the reader is slow, raise --ack-wait");
}

void run_and_settle(const Request& request, const Message& message, std::string_view input,
                    Duration ack_wait) {
  const std::string subject = "message " + std::to_string(message.offset());
  if (const std::optional<std::string> failure = run_job(request.exec, message, input, ack_wait)) {
    message.nack();
    report(subject + " is not acknowledged: '" + request.exec.front() + "' " + *failure +
           " on delivery " + std::to_string(message.deliveries()));
  } else if (!message.ack()) {
    report(subject + " was taken back while its command ran, so it may come again");
  }
}

/// A type that the filter does not suit is reported once. To end there would leave its message for
/// the next run to end at.
std::optional<Message> take_from(Durable& durable) {
  for (std::string reported;;) {
    try {
      return durable.try_next();
    } catch (const Error& error) {
      if (error.code() != Errc::invalid_argument || error.what() == reported) throw;
      report(reported = error.what());
    }
  }
}

}  // namespace

Status run_consume(const Request& request, Output& output) {
  const OutputReader reader;
  // A command that is running shares our output, and may finish.
  catch_stop_signals(request.exec.empty() ? OutputOnStop::cut : OutputOnStop::kept);
  const Bus bus = request.open_bus();
  Stream stream = request.stream_in(bus);
  DurableOptions options = request.durable_options;
  options.from = request.start;
  Durable durable = stream.durable(request.durable, options);
  const Duration ack_wait = *durable.info().options.ack_wait;
  const Offset last = stream.info().last;
  ValueFormat format(bus);
  Offset reached = 0;
  const auto take_next = [&] {
    const std::optional<Message> message = take_from(durable);
    if (!message) return false;
    reached = message->offset();
    if (request.exec.empty()) {
      print_and_acknowledge(*message, message_line(format, *message, request.json), output, reader);
    } else if (request.json) {
      run_and_settle(request, *message, message_line(format, *message, true) + '\n', ack_wait);
    } else {
      run_and_settle(request, *message, chars_of(message->bytes()), ack_wait);
    }
    return true;
  };
  follow({durable.fd(), take_next, [&] { return reached < last; }}, request, output);
  return Status::success;
}

Status run_durable_ls(const Request& request, Output& output) {
  const Bus bus = request.open_bus();
  for (const StreamInfo& stream :
       request.stream.empty() ? bus.streams() : std::vector{request.stream_in(bus).info()}) {
    for (const DurableInfo& durable : stream.durables) {
      output.line(request.json ? durable_json(stream.name, durable)
                               : durable_line(stream.name, durable));
    }
  }
  return Status::success;
}

Status run_durable_rewind(const Request& request, Output& /*output*/) {
  request.stream_in(request.open_bus()).rewind(request.durable, request.start);
  return Status::success;
}

Status run_durable_rm(const Request& request, Output& /*output*/) {
  if (request.stream_in(request.open_bus()).remove_durable(request.durable)) return Status::success;
  throw NotThere("stream '" + request.stream + "' has no durable '" + request.durable + "'");
}

}  // namespace latchbus::tools::cli
