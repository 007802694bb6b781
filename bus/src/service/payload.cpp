#include "service/payload.hpp"

namespace latchbus::detail {

Block linked_block(const Cache& cache, const std::atomic<Ref>& link) noexcept {
  const Ref ref = link.load();
  const Block block = cache.segment.contains(ref, 64) ? cache.heap.locate(ref) : Block();
  return block && block.state() == cache.setup.as_parent(link) ? block : Block();
}

TakenPayload::TakenPayload(const Cache& cache, const std::atomic<Ref>& link) noexcept
    : cache_(cache) {
  const Block seen = linked_block(cache, link);
  if (seen && seen.change(cache.setup.as_parent(link), {Role::taken, cache.participants.self()})) {
    block_ = cache.heap.locate(seen.ref());  // A run of another length may have taken its place.
  }
}

void discard_payloads(const Cache& cache, const Cell& cell) noexcept {
  cell.for_each_link([&](const std::atomic<Ref>& link) {
    if (link.load() != 0) const TakenPayload unwanted(cache, link);
  });
}

Block StagedPayload::loaned_block() const noexcept {
  const Loan* const loan = message_.loan;
  if (loan == nullptr || LoanAccess::bus_of(*loan) != &bus_) return {};
  const std::byte* const start = loan->bytes().data() - sizeof(PayloadHeader);
  return bus_.cache.heap.locate(bus_.cache.segment.ref_of(start));
}

Status::Code StagedPayload::stage_in_block() {
  if (message_.loan != nullptr) {
    block_ = loaned_block();
    return block_ ? Status::done : Status::bad_loan;
  }
  const Status::Code code = sender_.allocate(message_.size, kAnyFiller, block_);
  if (code != Status::done) return code;
  message_.write(message_.source, {header().bytes(), message_.size});
  return Status::done;
}

void StagedPayload::link_to(std::atomic<Ref>& link) noexcept {
  header().hash.store(0, kRelaxed);
  header().seal.store(0, kRelaxed);  // No queue has it.
  link.store(block_.ref());
  block_.set(bus_.cache.setup.as_parent(link));  // Dying before this line leaves a stale link.
  if (message_.loan != nullptr) LoanAccess::forget(*message_.loan);
  sender_.remember(block_);
  block_ = {};
}

}  // namespace latchbus::detail
