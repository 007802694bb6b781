// The library's own threads, beside a program that forks.
#include "base/background_thread.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <string>
#include <vector>

#include "base/fork_delay.hpp"
#include "support/child.hpp"

namespace latchbus::test {
namespace {

/// More of each size than a thread keeps at hand, so that it takes the allocator's locks.
void allocate_many() {
  std::vector<std::string> strings;
  strings.reserve(2000);
  for (std::size_t count = 0; count < 2000; ++count) strings.emplace_back(20 + count % 200, 'x');
}

TEST(BackgroundThread, ThatAllocatesLeavesAForkedChildAbleToAllocate) {
  std::atomic<int> rounds = 0;
  std::atomic<bool> is_allocating = false;
  detail::BackgroundThread thread({"allocating"}, [&] {
    is_allocating = true;
    allocate_many();
    is_allocating = false;
    ++rounds;
    return detail::Rest{Duration::zero()};
  });
  ASSERT_EQ(thread.start({Duration::zero()}), 0);
  for (int forks = 0; forks < 20; ++forks) {
    // Forks do not keep the thread from its work, either.
    for (const int before = rounds; rounds == before;) sched_yield();
    Child child([&](const Channel&) {
      // The hang itself is too rare to count on.
      if (detail::ForkDelay::kIsNeeded && is_allocating) _exit(2);
      alarm(30);
      allocate_many();
    });
    ASSERT_EQ(child.wait(), 0) << "at fork " << forks;
  }
}

}  // namespace
}  // namespace latchbus::test
