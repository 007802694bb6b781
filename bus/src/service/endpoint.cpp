#include "service/endpoint.hpp"

#include <latchbus/topic.hpp>

#include "publish/write.hpp"

namespace latchbus::detail {

Endpoint::Endpoint(const std::shared_ptr<Context>& bus, std::string_view name,
                   const ServiceTypes& types)
    : bus_(bus), name_(std::make_shared<std::string>(name)), filler_(new_id(usable(bus).header())) {
  validate_key(name);
  request_type_ = registered(types.request);
  reply_type_ = registered(types.reply);
}

Endpoint::Type Endpoint::registered(const TypeInfo* type) const {
  if (type == nullptr) return {};
  return {register_type(*bus_, name(), *type), ValueRule(type->schema)};
}

Status::Code Endpoint::allocate(std::size_t size, Filler filler, Block& block) const noexcept {
  // [recycling] Each acquire pairs with the last `clear`.
  const bool is_ours = !is_recycling_.test_and_set(kAcquire);
  Recycler empty;
  const Status status = allocate_value(*bus_, is_ours ? &recycler_ : &empty, size, filler, block);
  if (is_ours) is_recycling_.clear(kRelease);
  // [overwrite] Pairs with the fence in `Key::is_current`, as in `ValueHeader::fill`.
  std::atomic_thread_fence(kRelease);
  return status.code;
}

void Endpoint::remember(const Block& block) const noexcept {
  if (is_recycling_.test_and_set(kAcquire)) return;  // [recycling]
  recycler_.remember(block);
  is_recycling_.clear(kRelease);
}

Loan Endpoint::lend(std::size_t size) const {
  Block block;
  retry(*bus_, {name(), size}, [&]() -> Status { return allocate(size, filler_, block); });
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
