// The serving half of request and reply. docs/services.md has the rules.
//
//   Server<Goal, Path> server = bus.server<Goal, Path>("plan");
//   while (std::optional<Request<Goal, Path>> request = server.next()) {
//     request->reply(solve(request->value()));
//   }
#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include <latchbus/detail/service_core.hpp>

namespace latchbus {

class Bus;
class Executor;
template <class Question, class Answer>
class Server;

/// One call, which is this server's alone. Answer it once, with `reply` or `fail`. If it is
/// destroyed first, the call fails. It may move to another thread, and may outlast its server.
template <class Question = void, class Answer = void>
class Request : public detail::Lending<Request<Question, Answer>, Answer> {
 public:
  /// One that has no call.
  Request() noexcept {}  // NOLINT(modernize-use-equals-default): as for `Value`.

  /// What was asked, read in place as by `Value::view`, or for bytes a `const Value&`. It is good
  /// while this object stays put, also after the answer. A struct that evolves and a protobuf
  /// message are copies.
  [[nodiscard]] decltype(auto) value() const { return detail::view_in<Question>(core_.value()); }
  /// The same as a `Value`, which may be kept. Its `writer()` is the caller, and its `time()` is
  /// when the call was sent.
  [[nodiscard]] const Value& as_value() const noexcept { return core_.value(); }

  /// Whether the caller has cancelled the call, given it up or died, so that the work may stop. It
  /// is cheap enough for an inner loop. False once answered.
  [[nodiscard]] bool cancelled() const noexcept { return core_.cancelled(); }

  // These three never wait for the caller. They return false if it will not get what they were
  // given: it has gone, or there is no room. A reply with no room ends the call in `Errc::full`.

  bool reply(const detail::Sent<Answer>& answer) {
    return core_.reply(detail::Outgoing::as<Answer>(answer));
  }
  /// The caller gets `Errc::rejected`, with exactly this text.
  bool fail(std::string_view text) { return core_.reject(text); }
  /// Sends a report ahead of the reply: text, bytes, or a value of any type.
  template <class Report>
  bool progress(const Report& report) {
    if constexpr (std::convertible_to<const Report&, detail::AnyBytes>) {
      return core_.progress(detail::Outgoing::of(report), nullptr);
    } else {
      return core_.progress(detail::Outgoing::typed(report), detail::type_info<Report>());
    }
  }
  /// For a type that is known only at run time.
  bool progress_as(const Schema& schema, detail::AnyBytes report) {
    validate_schema(schema);
    const detail::TypeInfo type(schema);
    return core_.progress(detail::Outgoing::of(report), &type);
  }

  /// For what `loan` gave, which takes what a `Publisher<Answer>`'s does.
  bool reply(std::same_as<typename detail::Lender<Answer>::Type> auto&& loan) {
    return core_.reply(detail::Outgoing::in<Answer>(loan));
  }

 private:
  friend class Executor;
  friend class Server<Question, Answer>;
  friend class detail::Lending<Request, Answer>;

  [[nodiscard]] Loan lend(std::size_t size) const { return core_.loan(size); }

  detail::RequestCore core_;
};

/// Takes the calls of a service, which it shares with any other servers of that name. `void` means
/// bytes.
template <class Question = void, class Answer = void>
class Server {
 public:
  /// The next call, if one is waiting. Clients take turns, and each one's calls come in order.
  std::optional<Request<Question, Answer>> try_next() {
    std::optional<Request<Question, Answer>> request(std::in_place);
    if (!core_.try_next(request->core_)) request.reset();
    return request;
  }

  /// Polls for `ServerOptions::spin`, then sleeps until a client wakes it. Empty after `timeout` or
  /// an `interrupt`.
  std::optional<Request<Question, Answer>> next(Duration timeout = kForever) {
    std::optional<Request<Question, Answer>> request(std::in_place);
    if (!core_.next(request->core_, timeout)) request.reset();
    return request;
  }

  /// These two are as a `Subscriber`'s.
  void interrupt() noexcept { core_.interrupt(); }
  int fd() { return core_.fd(); }

  [[nodiscard]] std::string_view name() const noexcept { return core_.name(); }

 private:
  friend class Bus;
  friend class Executor;
  explicit Server(detail::ServerCore core) noexcept : core_(std::move(core)) {}

  detail::ServerCore core_;
};

}  // namespace latchbus
