// A fault in a child process cannot pass unnoticed.
#include "support/child.hpp"

#include <gtest/gtest-spi.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

namespace latchbus::test {
namespace {

constexpr const char* kFailInChild = "LATCHBUS_TEST_FAIL_IN_CHILD";

// The failure comes as a test ends, so this one runs itself again, in another process.
TEST(Child, ThatFailsAnExpectationFailsItsTestThoughItIsKilled) {
  if (std::getenv(kFailInChild) != nullptr) {
    const Child doomed([](const Channel& parent) {
      ADD_FAILURE() << "on purpose";
      report_and_hang(parent);
    });
    doomed.receive();
    return;
  }
  Child again([](const Channel&) {
    setenv(kFailInChild, "1", 1);
    execl("/proc/self/exe", "support_test", "--gtest_filter=Child.ThatFails*", nullptr);
  });
  EXPECT_EQ(again.wait(), 1);
}

TEST(Child, ThatCrashedFailsItsTestWhenItIsKilled) {
  Child child([](const Channel&) {
    const rlimit no_core_file{};
    setrlimit(RLIMIT_CORE, &no_core_file);
    std::abort();
  });
  siginfo_t ending{};
  ASSERT_EQ(waitid(P_PID, child.pid(), &ending, WEXITED | WNOWAIT), 0);
  EXPECT_NONFATAL_FAILURE(child.kill(), "had crashed");
}

}  // namespace
}  // namespace latchbus::test
