#include "writers.hpp"

#include <pthread.h>

#include "messages.hpp"

namespace latchbus::detail {

constinit thread_local std::uint32_t thread_ticket = 0;

namespace {

constinit std::array<std::atomic<bool>, kMaxWritersPerProcess + 1> ticket_taken{};

/// A key rather than a thread_local's destructor, whose registration would allocate.
pthread_key_t exit_hook() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    const int error = pthread_key_create(&made, [](void* taken) {
      thread_ticket = 0;
      static_cast<std::atomic<bool>*>(taken)->store(false);
    });
    if (error != 0) fail_system(error, "create a thread-specific key");
    pthread_atfork(nullptr, nullptr, [] {
      for (std::uint32_t ticket = 0; ticket < ticket_taken.size(); ++ticket) {
        ticket_taken[ticket].store(ticket == thread_ticket);
      }
    });
    return made;
  }();
  return key;
}

/// Made as the library loads, since setting any key past a process's 32nd allocates.
[[maybe_unused]] const pthread_key_t early_exit_hook = exit_hook();

bool take_ticket() {
  for (std::uint32_t ticket = 1; ticket < ticket_taken.size(); ++ticket) {
    if (!replace_if(ticket_taken[ticket], false, true)) continue;
    pthread_setspecific(exit_hook(), &ticket_taken[ticket]);
    thread_ticket = ticket;
    return true;
  }
  return false;
}

}  // namespace

void Recycler::retire(const Heap& heap, const Version& version) noexcept {
  const Block block = heap.locate(version.block());
  heap.retire(block, version.form == Form::held ? Role::retired : Role::idle);
  remember(block);
}

void Recycler::prepare(const Segment& segment, const Heap& heap) noexcept {
  const Block& oldest = at(0);
  if (count_ == 0 || oldest.state() != Role::retired || !heap.reclaim(oldest)) return;
  heap.retire(oldest, Role::idle);
  prefetch_for_writing(segment.at<ValueHeader>(oldest.ref())->bytes());
}

Block Recycler::search(const Heap& heap, std::size_t size) noexcept {
  const std::size_t wanted = Heap::capacity_for(size);
  for (std::size_t index = 0; index < count_;) {
    const Block hint = at(index);
    const bool reclaimed = hint.capacity() == wanted && heap.reclaim(hint);
    if (!reclaimed && (hint.state() == Role::retired || hint.state() == Role::idle)) {
      ++index;
      continue;
    }
    for (std::size_t later = index; later > 0; --later) at(later) = at(later - 1);
    forget_oldest();
    if (reclaimed && heap.keep_if_unchanged(hint)) return hint;
  }
  return heap.allocate(size);
}

Writers::Writers(const Participants& participants, Annex& annex)
    : participants_(participants),
      annex_(annex),
      use_cycles_(cycle_counter_is_trusted()),
      writers_(std::make_unique<decltype(writers_)::element_type>()) {
  exit_hook();
}

Writers::~Writers() {
  for (const Writer& writer : *writers_) {
    if (writer.slot != nullptr) replace_if(writer.slot->owner, participants_.self(), 0);
  }
}

Writer* Writers::enrol() noexcept {
  if (thread_ticket == 0 && !take_ticket()) return nullptr;
  Writer& writer = (*writers_)[thread_ticket];
  // The lowest free slot is the likeliest to have its lanes already.
  for (std::uint32_t number = 0; writer.slot == nullptr; ++number) {
    if (number == kMaxWriters) return nullptr;
    raise_to(annex_.writer_limit, number + 1);
    if (!replace_if(annex_.writers[number].owner, 0, participants_.self())) continue;
    writer.slot = &annex_.writers[number];
    writer.number = number;
    writer.clock.start(use_cycles_);
  }
  return &writer;
}

}  // namespace latchbus::detail
