#include "channel/writers.hpp"

namespace latchbus::detail {

void Recycler::retire(const Heap& heap, const Version& version) noexcept {
  const Block block = heap.locate(version.block());
  heap.retire(block, version.form == Form::held ? Role::retired : Role::idle);
  remember(block);
}

void Recycler::prepare(const Segment& segment, const Heap& heap) noexcept {
  if (count_ == 0) return;
  std::size_t index = 0;
  while (at(index).capacity() != at(count_ - 1).capacity()) ++index;
  const Block& oldest = at(index);
  if (oldest.state() != Role::retired) return;
  // Its readers have these three lines. They travel while `reclaim` waits for others.
  ValueHeader& header = *segment.at<ValueHeader>(oldest.ref());
  prefetch_for_writing(&header);
  prefetch_for_writing(header.bytes());
  prefetch_for_writing(header.bytes() + 64);
  if (heap.reclaim(oldest)) heap.retire(oldest, Role::idle);
}

Block Recycler::search(const Heap& heap, std::size_t size, Filler filler) noexcept {
  const std::size_t wanted = Heap::capacity_for(size);
  for (std::size_t index = 0; index < count_;) {
    const Block hint = at(index);
    // Two that each took the block back from the other would clear it for ever.
    const bool is_own = !heap.has_other_filler(hint, filler);
    const bool reclaimed = is_own && hint.capacity() == wanted && heap.reclaim(hint);
    if (!reclaimed && is_own && (hint.state() == Role::retired || hint.state() == Role::idle)) {
      ++index;
      continue;
    }
    for (std::size_t later = index; later > 0; --later) at(later) = at(later - 1);
    forget_oldest();
    if (reclaimed && heap.keep_if_unchanged(hint)) {
      heap.pass_to(hint, filler);
      return hint;
    }
    // A maintenance pass frees what is idle, as between two frames of a camera.
    if (hint.capacity() != wanted || filler == kAnyFiller) continue;
    if (const Block again = heap.allocate_again(hint, filler)) return again;
  }
  return heap.allocate(size, filler);
}

Writers::Writers(const Cache& cache, ChannelHeader& header)
    : cache_(cache),
      header_(header),
      use_cycles_(cycle_counter_is_trusted()),
      threads_(ThreadNumbers::instance()),
      writers_(std::make_unique<decltype(writers_)::element_type>()) {}

Writers::~Writers() {
  for (Writer& writer : *writers_) {
    if (writer.slot == nullptr || !cache_.participants.is_self_active()) continue;
    writer.outbox.close_all(cache_);
    replace_if(writer.slot->owner, cache_.participants.self(), 0);
  }
}

bool Writers::has_exited(const ChannelView& channel) const noexcept {
  const std::uint32_t thread = channel->thread.load(kRelaxed);
  return channel->owner.load(kRelaxed) == cache_.participants.self() && thread < writers_->size() &&
         threads_.holder(thread).load() == nullptr;
}

std::uint32_t Writers::count_threads() const noexcept {
  std::uint32_t count = 0;
  for (std::uint32_t thread = 0; thread < writers_->size(); ++thread) {
    if (threads_.holder(thread).load(kRelaxed) != nullptr) ++count;
  }
  return count;
}

void Writers::stop_clocks() noexcept {
  for (Writer& writer : *writers_) {
    if (writer.slot != nullptr) writer.clock.require_reading();
  }
}

Writer* Writers::enrol() noexcept {
  const std::uint32_t thread = threads_.take();
  if (thread == 0) return nullptr;
  Writer& writer = (*writers_)[thread];
  writer.thread = &threads_.holder(thread);
  writer.thread_number = thread;
  for (std::uint32_t number = 0; writer.slot == nullptr; ++number) {
    if (number == kMaxWriters) return nullptr;
    raise_to(header_.writer_limit, number + 1);
    if (!replace_if(header_.writers[number].owner, 0, cache_.participants.self())) continue;
    writer.slot = &header_.writers[number];
    writer.leave();  // Its last owner may have died in a publish.
    writer.number = number;
    writer.clock.start(use_cycles_, cache_.segment.header().suspended);
  }
  return &writer;
}

}  // namespace latchbus::detail
