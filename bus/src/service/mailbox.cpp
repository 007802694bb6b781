#include "service/mailbox.hpp"

#include "service/payload.hpp"

namespace latchbus::detail {

MailboxView MailboxView::make(Context& bus, const Block& block, std::uint32_t cells) noexcept {
  auto* const mailbox = bus.cache.segment.at<Mailbox>(block.ref());
  const std::uint64_t id = new_id(bus.header());
  for (Word& claim : std::span(reinterpret_cast<Word*>(mailbox + 1), cells)) {
    claim.store(id, kRelaxed);
  }
  mailbox->client.store(bus.self());
  mailbox->cell_count.store(cells);
  mailbox->id.store(id);
  return MailboxView({mailbox, id, cells});
}

std::size_t MailboxView::payload_bytes(const Cache& cache) const noexcept {
  std::size_t total = 0;
  for (std::uint32_t index = 0; index < size(); ++index) {
    (*this)[index].for_each_link([&](const std::atomic<Ref>& link) {
      if (link.load(kRelaxed) != 0) total += linked_block(cache, link).capacity();
    });
  }
  return total;
}

bool MailboxView::admits(const Cache& cache, std::size_t payload_size,
                         std::size_t per_cell) const noexcept {
  // Adding up is slow. It is spared where a mailbox full of these, or the whole bus, is small.
  const std::size_t quota = payload_quota(cache);
  if (payload_size * per_cell * size() <= quota / 4) return true;
  if (cache.segment.chunk_count() * kChunkBytes + payload_size <= quota) return true;
  const std::size_t used = payload_bytes(cache);
  return used == 0 || used + payload_size <= quota;
}

bool MailboxView::drain(const Cache& cache, Draining& so_far, Slice& slice) const noexcept {
  if (so_far.mailbox_id != handle_.id) so_far = {handle_.id};
  for (; so_far.cells_done < size() && !slice.is_spent(); ++so_far.cells_done, slice.spend()) {
    const Cell cell = (*this)[so_far.cells_done];
    if (const RequestMark mark = cell.request_mark(); mark.is_call) {
      static_cast<void>(cell.withdraw(lap_of(mark.position)));
    }
    // Asked first, since a server may link a payload until it has finished.
    if (cell.holder(cache.participants) != 0) so_far.is_held = true;
    discard_payloads(cache, cell);
  }
  return so_far.cells_done == size();
}

}  // namespace latchbus::detail
