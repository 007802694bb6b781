#include "base/thread_numbers.hpp"

#include "base/messages.hpp"
#include "base/shared_memory.hpp"

namespace latchbus::detail {
namespace {

/// Made as the library loads, since setting any key past a process's 32nd allocates.
[[maybe_unused]] const ThreadNumbers& early_thread_numbers = ThreadNumbers::instance();

}  // namespace

ThreadNumbers& ThreadNumbers::instance() {
  static ThreadNumbers numbers;
  return numbers;
}

// A key rather than a thread_local's destructor, whose registration would allocate.
ThreadNumbers::ThreadNumbers() {
  const int error =
      pthread_key_create(&key_, [](void* holder) { static_cast<Holder*>(holder)->store(nullptr); });
  if (error != 0) fail_system(error, "create a thread-specific key");
  pthread_atfork(nullptr, nullptr, [] {
    for (Holder& holder : instance().holders_) {
      if (holder.load() != this_thread()) holder.store(nullptr);
    }
  });
}

std::uint32_t ThreadNumbers::take() noexcept {
  if (const std::uint32_t number = mine()) return number;
  for (std::uint32_t number = 1; number < holders_.size(); ++number) {
    if (!replace_if(holders_[number], nullptr, this_thread())) continue;
    pthread_setspecific(key_, &holders_[number]);
    return number;
  }
  return 0;
}

}  // namespace latchbus::detail
