// The calling half of request and reply. docs/services.md has the rules.
//
//   Client<Goal, Path> client = bus.client<Goal, Path>("plan");
//   Path path = client.call(goal, 1s);
#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include <latchbus/detail/service_core.hpp>

namespace latchbus {

class Bus;
template <class Question, class Answer>
class Client;

/// A call in flight. Destroying it gives the call up. It may move to another thread than its
/// client's, and may outlast the client.
///
/// A call that has failed throws `Errc::rejected`, `server_lost`, `cancelled` or `full`. Its result
/// can be asked for any number of times.
template <class Answer = void>
class [[nodiscard]] Call {
 public:
  /// One that is no call, as after a move.
  Call() noexcept {}  // NOLINT(modernize-use-equals-default): as for `Value`.

  /// The reply, if the call has ended: an `Answer`, or for bytes a `Value`.
  std::optional<detail::Copied<Answer>> try_get() {
    if (!core_.is_over()) return std::nullopt;
    return detail::copy_out<Answer>(core_.result());
  }
  /// Waits for the reply. After `Errc::timeout` the call is still in flight.
  detail::Copied<Answer> get(Duration timeout = kForever) {
    return detail::copy_out<Answer>(core_.get(timeout));
  }
  /// The same as a `Value`, which reads a large reply in place. Its `writer()` is the server, and
  /// its `time()` is when the call was sent.
  Value get_as_value(Duration timeout = kForever) { return core_.get(timeout); }

  /// Whether it has ended, in any way, within that time.
  bool wait(Duration timeout) { return core_.wait(timeout); }

  /// The server's next progress report. Empty after `timeout`, or once the call has ended and all
  /// have been taken. `seq()` counts them from 1, so a gap shows that older ones gave way to newer.
  /// Taking the result discards those that are left.
  std::optional<Value> next_progress(Duration timeout = kForever) {
    std::optional<Value> report(std::in_place);
    if (!core_.next_progress(*report, timeout)) report.reset();
    return report;
  }
  std::optional<Value> try_next_progress() { return next_progress(Duration::zero()); }

  /// Returns true if no server had taken the call, so that none will. Otherwise it asks the server
  /// to stop, and the call ends in whatever the server then answers.
  bool cancel() { return core_.cancel(); }

 private:
  template <class Question, class Reply>
  friend class Client;

  detail::CallCore core_;
};

/// Calls a service, which need have no server yet. `void` means bytes.
template <class Question = void, class Answer = void>
class Client : public detail::Lending<Client<Question, Answer>, Question> {
  using QuestionLoan = typename detail::Lender<Question>::Type;

 public:
  /// Sends a call, and waits for its reply. After `Errc::timeout` the call has been given up.
  detail::Copied<Answer> call(const detail::Sent<Question>& question, Duration timeout) {
    return complete(detail::Outgoing::as<Question>(question), timeout);
  }

  /// Never waits. `Errc::full` if too many calls, or too many bytes, are in flight.
  Call<Answer> send(const detail::Sent<Question>& question) {
    return start(detail::Outgoing::as<Question>(question));
  }
  /// The same, but a failure allocates nothing.
  Result<Call<Answer>> try_send(const detail::Sent<Question>& question) {
    return try_start(detail::Outgoing::as<Question>(question));
  }

  /// For what `loan` gave, which takes what a `Publisher<Question>`'s does. If a call cannot be
  /// sent, its loan stays with the caller.
  detail::Copied<Answer> call(std::same_as<QuestionLoan> auto&& loan, Duration timeout) {
    return complete(detail::Outgoing::in<Question>(loan), timeout);
  }
  Call<Answer> send(std::same_as<QuestionLoan> auto&& loan) {
    return start(detail::Outgoing::in<Question>(loan));
  }
  Result<Call<Answer>> try_send(std::same_as<QuestionLoan> auto&& loan) {
    return try_start(detail::Outgoing::in<Question>(loan));
  }

  /// How many servers the service has now. It asks the kernel whether each lives.
  [[nodiscard]] std::size_t server_count() const { return core_.server_count(); }

  /// A descriptor for poll and epoll, readable while a call may have ended or have progress. Call
  /// `clear_fd`, and then look at every call that is in flight.
  int fd() { return core_.fd(); }
  void clear_fd() { core_.clear_fd(); }

  [[nodiscard]] std::string_view name() const noexcept { return core_.name(); }

 private:
  friend class Bus;
  friend class detail::Lending<Client, Question>;
  explicit Client(detail::ClientCore core) noexcept : core_(std::move(core)) {}

  [[nodiscard]] Loan lend(std::size_t size) const { return core_.loan(size); }
  detail::Copied<Answer> complete(const detail::Outgoing& message, Duration timeout) {
    detail::CallCore made;
    core_.send(message, made);
    return detail::copy_out<Answer>(made.get(timeout, detail::CallCore::Until::end_of_new_call));
  }
  Call<Answer> start(const detail::Outgoing& message) {
    Call<Answer> made;
    core_.send(message, made.core_);
    return made;
  }
  Result<Call<Answer>> try_start(const detail::Outgoing& message) {
    Call<Answer> made;
    if (const Errc error = core_.try_send(message, made.core_); error != Errc{}) return error;
    return made;
  }

  detail::ClientCore core_;
};

}  // namespace latchbus
