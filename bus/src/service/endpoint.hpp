// What a server or a client knows of its service. It never changes, so that requests and calls can
// share it, in any thread.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <latchbus/detail/service_core.hpp>

#include "base/messages.hpp"
#include "context/context.hpp"

namespace latchbus::detail {

class Endpoint {
 public:
  /// Checks the name, and gives the bus the types.
  Endpoint(const std::shared_ptr<Context>& bus, std::string_view name, const ServiceTypes& types);

  struct Type {
    TypeId id = 0;
    std::optional<Schema> schema{};
  };

  [[nodiscard]] Context& bus() const noexcept { return *bus_; }
  [[nodiscard]] const std::shared_ptr<Context>& shared_bus() const noexcept { return bus_; }
  [[nodiscard]] std::string_view name() const noexcept { return *name_; }
  [[nodiscard]] const std::shared_ptr<const std::string>& shared_name() const noexcept {
    return name_;
  }
  [[nodiscard]] const Type& request_type() const noexcept { return request_type_; }
  [[nodiscard]] const Type& reply_type() const noexcept { return reply_type_; }

  /// `done`, or why the message cannot be sent as that type.
  [[nodiscard]] static Status::Code vet(const Outgoing& message, const Type& type) noexcept {
    if (message.size > kMaxValueBytes) [[unlikely]]
      return Status::too_large;
    return message.is_typed || !type.schema || suits(message, *type.schema) ? Status::done
                                                                            : Status::wrong_size;
  }
  [[nodiscard]] static bool suits(const Outgoing& message, const Schema& schema) noexcept;
  [[nodiscard]] Loan lend(std::size_t size) const;

  /// Throws an error that names the service and the bus.
  template <class... Parts>
  [[noreturn]] void raise(Errc code, const Parts&... parts) const {
    fail(code, "service ", in_quotes(name()), " of bus ", in_quotes(bus_->cache.segment.name()),
         ' ', parts...);
  }
  /// The same for a step that has failed with a message.
  [[noreturn]] void raise(Status::Code code, const Outgoing& message, TypeId type) const;

 private:
  std::shared_ptr<Context> bus_;
  std::shared_ptr<const std::string> name_;
  Type request_type_;
  Type reply_type_;
  Filler filler_;  // Of its loans.
};

}  // namespace latchbus::detail
