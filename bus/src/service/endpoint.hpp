// What a server or a client knows of its service. Requests and calls share it, in any thread.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include <latchbus/detail/service_core.hpp>

#include "base/messages.hpp"
#include "context/context.hpp"
#include "data/value_rule.hpp"

namespace latchbus::detail {

class Endpoint {
 public:
  /// Checks the name, and gives the bus the types.
  Endpoint(const std::shared_ptr<Context>& bus, std::string_view name, const ServiceTypes& types);

  struct Type {
    TypeId id = 0;
    ValueRule rule{};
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
    const std::span bytes(static_cast<const std::byte*>(message.source), message.size);
    return message.is_typed || type.rule.admits(bytes) ? Status::done : Status::wrong_size;
  }
  /// The type's place in the bus's table, which gets it if need be. Null is for bytes.
  [[nodiscard]] Type registered(const TypeInfo* type) const;

  /// Takes a block for a payload of that size.
  [[nodiscard]] Status::Code allocate(std::size_t size, Filler filler, Block& block) const noexcept;
  /// For a block that has been sent. If a later loan gets it, that loan needs no clearing.
  void remember(const Block& block) const noexcept;
  [[nodiscard]] Loan lend(std::size_t size) const;

  /// Throws an error that names the service and the bus.
  template <class... Parts>
  [[noreturn, gnu::cold, gnu::noinline]] void raise(Errc code, const Parts&... parts) const {
    fail(code, "service ", in_quotes(name()), " of bus ", in_quotes(bus_->cache.segment.name()),
         ' ', parts...);
  }
  /// The same for a step that has failed with a message.
  [[noreturn, gnu::cold, gnu::noinline]] void raise(Status::Code code, const Outgoing& message,
                                                    TypeId type) const;

 private:
  std::shared_ptr<Context> bus_;
  std::shared_ptr<const std::string> name_;
  Type request_type_;
  Type reply_type_;
  Filler filler_;  // Of its loans.
  // Only tried, since a thread can do without the recycler.
  mutable std::atomic_flag is_recycling_;
  mutable Recycler recycler_;
};

}  // namespace latchbus::detail
