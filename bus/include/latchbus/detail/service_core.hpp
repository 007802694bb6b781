// What servers, requests, clients and calls are inside, whatever their types. Nothing here is
// promised.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include <latchbus/detail/outgoing.hpp>
#include <latchbus/error.hpp>
#include <latchbus/export.hpp>
#include <latchbus/service_options.hpp>
#include <latchbus/value.hpp>

namespace latchbus {
class Executor;
}

namespace latchbus::detail {

class ClientState;
class Endpoint;
class ServerState;
struct Mailbox;
enum class Ending : std::uint8_t;

/// Null stands for bytes.
struct ServiceTypes {
  const TypeInfo* request = nullptr;
  const TypeInfo* reply = nullptr;
};

struct MailboxHandle {
  Mailbox* mailbox = nullptr;
  std::uint64_t id = 0;
  std::uint32_t cells = 0;
};

class LATCHBUS_API RequestCore {
 public:
  RequestCore() noexcept {}  // NOLINT(modernize-use-equals-default): as for `Value`.
  RequestCore(RequestCore&&) noexcept = default;
  RequestCore& operator=(RequestCore&& other) noexcept {
    if (this == &other) return *this;
    if (endpoint_) drop();
    begin(std::move(other.endpoint_), other.mailbox_, other.position_);
    progress_count_ = other.progress_count_;
    value_ = std::move(other.value_);
    return *this;
  }
  ~RequestCore() {
    if (endpoint_) drop();
  }

  [[nodiscard]] const Value& value() const noexcept { return value_; }
  [[nodiscard]] bool cancelled() const noexcept;
  [[nodiscard]] Loan loan(std::size_t size) const;
  bool reply(const Outgoing& message);
  bool reject(std::string_view text);
  bool progress(const Outgoing& message, const TypeInfo* info);

 private:
  friend class ServerState;

  void begin(std::shared_ptr<const Endpoint> endpoint, const MailboxHandle& mailbox,
             std::uint64_t position) noexcept {
    endpoint_ = std::move(endpoint);
    mailbox_ = mailbox;
    position_ = position;
    progress_count_ = 0;
  }
  [[nodiscard]] const Endpoint& unanswered() const;
  bool answer(const Outgoing& message, std::uint16_t type, Ending ending);
  /// Ends the call with no answer of the server's own, and returns false.
  bool refuse(Ending ending) noexcept {
    end(ending);
    return false;
  }
  void drop() noexcept;
  void end(Ending ending) noexcept;

  std::shared_ptr<const Endpoint> endpoint_;  // Null once the call has ended.
  MailboxHandle mailbox_;
  std::uint64_t position_ = 0;
  std::uint64_t progress_count_ = 0;
  Value value_;
};

class LATCHBUS_API ServerCore {
 public:
  ServerCore(const std::shared_ptr<Context>& bus, std::string_view name, const ServiceTypes& types,
             const ServerOptions& options);
  ServerCore(ServerCore&&) noexcept;
  ServerCore& operator=(ServerCore&&) noexcept;
  ~ServerCore();

  // `into` must have no call.
  bool try_next(RequestCore& into);
  bool next(RequestCore& into, Duration timeout);
  void interrupt() noexcept;
  int fd();
  [[nodiscard]] std::string_view name() const noexcept;

 private:
  friend class latchbus::Executor;

  std::unique_ptr<ServerState> state_;
};

/// All of a call that moves by copying.
struct CallFacts {
  std::uint64_t position_ = 0;
  std::uint64_t sent_ns_ = 0;
  std::uint64_t progress_taken_ = 0;
  // The bus's and the service's counts of servers, from just before it was sent.
  std::uint32_t departures_ = 0;
  std::uint32_t arrivals_ = 0;
  std::uint32_t server_ = 0;  // For messages.
  bool had_server_ = false;
  bool has_cell_ = true;
  Ending ending_{};
};

class LATCHBUS_API CallCore : CallFacts {
 public:
  CallCore() noexcept {}  // NOLINT(modernize-use-equals-default): as for `Value`.
  CallCore(CallCore&& other) noexcept { *this = std::move(other); }
  CallCore& operator=(CallCore&& other) noexcept {
    if (this == &other) return *this;
    if (client_ && has_cell_) abandon();
    static_cast<CallFacts&>(*this) = std::exchange(static_cast<CallFacts&>(other), {});
    client_ = std::move(other.client_);
    result_ = std::move(other.result_);
    return *this;
  }
  ~CallCore() {
    if (client_ && has_cell_) abandon();
  }

  enum class Until : std::uint8_t {
    end,
    end_of_new_call,  ///< It was sent a moment ago.
    progress,         ///< Or the end.
  };

  bool is_over();
  bool wait(Duration timeout, Until until = Until::end);
  /// For a call that is over: its reply, or else it throws.
  const Value& result();
  const Value& get(Duration timeout, Until until = Until::end);
  bool next_progress(Value& into, Duration timeout);
  bool cancel();

 private:
  friend class ClientCore;
  friend class ClientState;

  [[nodiscard]] ClientState& client() const;
  [[nodiscard]] std::uint64_t progress_count() const noexcept;
  bool has_news(Until until);
  bool spin(Until until, Clock::time_point deadline);
  /// Ends the call if its server is known to be gone, or if it is waiting and the last has left.
  bool find_loss() noexcept;
  /// The same, having asked the kernel.
  void check_liveness() noexcept;
  /// Takes the result, and gives back the cell.
  void collect();
  [[noreturn]] void raise_ending() const;
  void abandon() noexcept;

  std::shared_ptr<ClientState> client_;
  Value result_;
};

class LATCHBUS_API ClientCore {
 public:
  ClientCore(const std::shared_ptr<Context>& bus, std::string_view name, const ServiceTypes& types,
             const ClientOptions& options);
  ClientCore(ClientCore&&) noexcept = default;
  ClientCore& operator=(ClientCore&&) noexcept = default;
  ~ClientCore() = default;

  // `call` must be new.
  void send(const Outgoing& message, CallCore& call);
  /// Returns no enumerator if it has sent it.
  Errc try_send(const Outgoing& message, CallCore& call);
  [[nodiscard]] Loan loan(std::size_t size) const;
  [[nodiscard]] std::size_t server_count() const;
  int fd();
  void clear_fd();
  [[nodiscard]] std::string_view name() const noexcept;

 private:
  std::shared_ptr<ClientState> state_;
};

}  // namespace latchbus::detail
