#include "context/status.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/messages.hpp"
#include "base/pace.hpp"
#include "context/context.hpp"
#include "context/measure.hpp"
#include "data/value_rule.hpp"

namespace latchbus::detail {
namespace {

thread_local std::exception_ptr store_failure;

thread_local struct {
  std::array<std::uint64_t, 3> state{};
  Word next_ns = 0;
  Stats stats;
} last_refusal;

std::string greatest_holder(const Stats& stats) {
  const auto bytes_of = [&](const ProcessStats& process) {
    std::size_t bytes = process.held_bytes + process.loaned_bytes;
    for (const SubscriberStats& each : stats.subscribers) {
      if (each.pid == process.pid) bytes += each.queued_bytes;
    }
    return bytes;
  };
  const auto greatest = std::ranges::max_element(stats.processes, {}, bytes_of);
  if (greatest == stats.processes.end() || bytes_of(*greatest) == 0) return "";
  return join("; pid ", greatest->pid, " (", greatest->name, ") holds ",
              in_units(bytes_of(*greatest)));
}

/// Measuring walks the heap. So a run of refusals by a large bus in which nothing changes is told
/// the same figures for a while.
const Stats& measure_for_refusal(const Context& bus) {
  constexpr std::uint32_t kChunksOfLargeBus = 256;
  const Header& header = bus.header();
  const std::array<std::uint64_t, 3> state{header.identity.random, header.birth_count.load(),
                                           header.room.freed_bytes.load()};
  const Pace pace(last_refusal.next_ns);
  if (bus.cache.segment.chunk_count() <= kChunksOfLargeBus || state != last_refusal.state ||
      pace.is_due()) {
    last_refusal.stats = measure(bus);
    last_refusal.state = state;
    pace.rest();
  }
  return last_refusal.stats;
}

std::string explain_no_room(const Context& bus, const Attempt& attempt) {
  const Stats& stats = measure_for_refusal(bus);
  const auto refusal = static_cast<int>(bus.header().growth_error.load());
  const std::size_t limit = refusal != 0 ? stats.file_bytes : stats.capacity_bytes;
  const std::size_t taken = std::min(limit, stats.used_bytes + stats.overhead_bytes);
  return join("is full: ", in_quotes(attempt.subject), " needs ",
              attempt.size != 0 ? in_units(attempt.size) : "room", ", and ",
              in_units(limit - taken), " of ", in_units(limit), " is free",
              attempt.size < limit - taken ? ", but in smaller pieces" : "",
              refusal != 0 ? "; it cannot grow: " + std::generic_category().message(refusal) : "",
              greatest_holder(stats),
              refusal == EFBIG ? ". Raise the file size limit (ulimit -f)" : "",
              ". Erase keys or release values, or give ", stats.directory.parent_path().string(),
              " more room (docker run --shm-size) and the bus a higher capacity");
}

std::string explain_detachment(const Context& bus) {
  switch (bus.header().status.load()) {
    case BusStatus::removed:
      return "was removed. Open it again to make a new one";
    case BusStatus::open:
      return "takes this process for dead, because its descriptors were closed. Open the bus "
             "after closing descriptors, not before";
    default:
      return join("is lost: its files in ", bus.cache.segment.directory().address().path,
                  " were deleted. Open it again; if systemd deleted them at logout, set "
                  "RemoveIPC=no in logind.conf");
  }
}

std::string explain(const Context& bus, const Status& status, const Attempt& attempt) {
  const std::string subject = in_quotes(attempt.subject);
  const auto who = [&] { return bus.cache.participants.describe(status.blocker); };
  switch (status.code) {
    case Status::key_locked:
      return join("is busy: ", who(), " is in the middle of writing ", subject,
                  ". Resume or end that process");
    case Status::log_locked:
      return join("is busy: ", who(), " is in the middle of appending to the log that takes ",
                  subject, ". Resume or end that process");
    case Status::setup_locked:
      return join("is busy: ", who(), " is in the middle of a set-up call, which ", subject,
                  " needs too. Resume or end that process");
    case Status::exclusive:
      return join("refuses to write ", subject, ": ", who(),
                  " has an exclusive publisher on it. Close that publisher, or use another key");
    case Status::queue_full:
      return join("holds back ", subject, ": the queue of a subscriber in ", who(),
                  " is full. Let it catch up, or publish without back-pressure");
    case Status::type_mismatch: {
      const std::string why = bus.cache.types.conflict(status.key_type, attempt.type);
      return join("has ", subject, " as ", bus.cache.types.describe(status.key_type), ", not as ",
                  bus.cache.types.describe(attempt.type), why.empty() ? "" : ": ", why,
                  ". Use that type, or close the key's publishers and erase it");
    }
    case Status::no_room:
      return explain_no_room(bus, attempt);
    case Status::no_writer:
      return join("has reached its limit of ", kMaxWriters,
                  " writing threads, or this process its ", kMaxWritersPerProcess,
                  ". Write from fewer threads");
    case Status::no_subscriber:
      return join("has reached its limit of ", kMaxSubscribers, " subscribers, or of ",
                  kMaxListeners,
                  " servers and readers of streams. Close some, or give one several patterns");
    case Status::too_large:
      return join("takes values of up to ", in_units(kMaxValueBytes), ", and ", subject,
                  " was given ", attempt.size, " bytes. Split it over several keys");
    case Status::wrong_size:
      return join("was given ", attempt.size, " bytes for ", subject, ", whose type is ",
                  bus.cache.types.describe(attempt.type),
                  attempt.type != 0 ? form_of_values(bus.cache.types.schema(attempt.type)) : "");
    case Status::bad_key_field:
      return join(
          "cannot make a key from ", subject, " with this message: a field is empty, has a ",
          "'/', '+' or '#' or is not UTF-8, or the key would be too long or start with '$'");
    case Status::bad_loan:
      return join("cannot publish this loan to ", subject,
                  ": it was already published, or came from another Bus::open");
    case Status::forked:
      return "was opened before a fork, so its handles are inert here. Open it again in the child";
    default:
      return explain_detachment(bus);
  }
}

}  // namespace

Status status_of_exception() noexcept {
  store_failure = std::current_exception();
  Status status = Status::store_failed;
  try {
    throw;
  } catch (const Error& error) {
    status.store_error = error.code();
  } catch (...) {
    status.store_error = Errc::limit;  // Out of memory.
  }
  return status;
}

Errc code_of(const Status& status) noexcept {
  switch (status.code) {
    case Status::store_failed:
      return status.store_error;
    case Status::key_locked:
    case Status::log_locked:
    case Status::setup_locked:
      return Errc::busy;
    case Status::exclusive:
      return Errc::exclusive;
    case Status::queue_full:
    case Status::no_room:
      return Errc::full;
    case Status::type_mismatch:
    case Status::wrong_size:
      return Errc::type_mismatch;
    case Status::no_writer:
    case Status::no_subscriber:
      return Errc::limit;
    case Status::too_large:
      return Errc::too_large;
    case Status::forked:
      return Errc::forked;
    case Status::detached:
      return Errc::removed;
    default:
      return Errc::invalid_argument;
  }
}

void throw_status(const Context& bus, const Status& status, const Attempt& attempt) {
  if (status.code == Status::store_failed)
    std::rethrow_exception(std::exchange(store_failure, nullptr));
  fail(code_of(status), "bus ", in_quotes(bus.cache.segment.name()), ' ',
       explain(bus, status, attempt));
}

void throw_moved_from() { fail(Errc::invalid_argument, "this handle has been moved from"); }

}  // namespace latchbus::detail
