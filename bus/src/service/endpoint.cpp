#include "service/endpoint.hpp"

#include <latchbus/topic.hpp>

#include "publish/write.hpp"

namespace latchbus::detail {

Endpoint::Endpoint(const std::shared_ptr<Context>& bus, std::string_view name,
                   const ServiceTypes& types)
    : bus_(bus), name_(std::make_shared<std::string>(name)), filler_(new_id(usable(bus).header())) {
  validate_key(name);
  const auto registered = [&](const TypeInfo* type) {
    return type != nullptr ? Type{register_type(*bus, name, *type), type->schema} : Type{};
  };
  request_type_ = registered(types.request);
  reply_type_ = registered(types.reply);
}

bool Endpoint::suits(const Outgoing& message, const Schema& schema) noexcept {
  return message.size == schema.size * schema.count;
}

Loan Endpoint::lend(std::size_t size) const {
  Block block;
  retry(*bus_, {name(), size},
        [&] { return allocate_value(*bus_, nullptr, size, filler_, block); });
  // [overwrite] Pairs with the fence in `Key::is_current`, as in `ValueHeader::fill`.
  std::atomic_thread_fence(kRelease);
  return LoanAccess::make(bus_, {bus_->cache.segment.at<ValueHeader>(block.ref())->bytes(), size});
}

void Endpoint::raise(Status::Code code, const Outgoing& message, TypeId type) const {
  if (code == Status::too_large) {
    raise(Errc::too_large, "takes messages of up to ", in_units(kMaxValueBytes), ", and was given ",
          message.size, " bytes. Split it over several calls");
  }
  if (code == Status::bad_loan) {
    raise(Errc::invalid_argument,
          "cannot send this loan: it was already sent, or came from another Bus::open");
  }
  throw_status(*bus_, code, {name(), message.size, type});
}

}  // namespace latchbus::detail
