// Sizes are right for every kernel's pages, and not only for this one's.
#include "base/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <string>

#include <gtest/gtest.h>

#include "base/file.hpp"
#include "segment/growth.hpp"

namespace latchbus::detail {
namespace {

constexpr std::size_t mebibytes(std::size_t count) { return count << 20; }
constexpr std::array<std::size_t, 4> kHugePageSizes{0, mebibytes(2), mebibytes(32), mebibytes(512)};

std::size_t huge_page_bytes_from(const std::string& text) {
  const File file(memfd_create("size", MFD_CLOEXEC));
  EXPECT_EQ(write(file.descriptor(), text.data(), text.size()), std::ssize(text));
  return read_huge_page_bytes(("/proc/self/fd/" + std::to_string(file.descriptor())).c_str());
}

// The test's objects come before the library's, so their static constructors run first.
const std::size_t huge_page_bytes_before_main = huge_page_bytes();

TEST(Pages, TheHugePageIsTheKernelsEvenInAStaticConstructor) {
  std::size_t expected = 0;
  std::ifstream("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size") >> expected;
  EXPECT_EQ(huge_page_bytes_before_main, expected);
}

TEST(Pages, AnyKernelsSizeIsReadAndAnythingElseMeansNone) {
  EXPECT_EQ(huge_page_bytes_from("2097152\n"), mebibytes(2));
  EXPECT_EQ(huge_page_bytes_from("33554432\n"), mebibytes(32));
  EXPECT_EQ(huge_page_bytes_from("536870912\n"), mebibytes(512));
  for (const char* text : {"", "0\n", "512\n", "3000000\n", "never\n", "99999999999999999999\n"}) {
    EXPECT_EQ(huge_page_bytes_from(text), 0) << text;
  }
  EXPECT_EQ(read_huge_page_bytes("/proc/self/absent"), 0);
}

TEST(Pages, OnlyWholePagesWithinARangeAreAdvised) {
  const PageRange range{mebibytes(1), mebibytes(101)};
  EXPECT_EQ(whole_pages(range, mebibytes(2)), (PageRange{mebibytes(2), mebibytes(100)}));
  EXPECT_EQ(whole_pages(range, mebibytes(32)), (PageRange{mebibytes(32), mebibytes(96)}));
  EXPECT_EQ(whole_pages(range, mebibytes(512)).size(), 0);
  EXPECT_EQ(whole_pages(range, 0).size(), 0);
  EXPECT_EQ(whole_pages({0, mebibytes(512)}, mebibytes(512)).size(), mebibytes(512));
}

TEST(Pages, AMappingThatCanHoldAHugePageStartsOnOne) {
  const std::size_t size = std::max(huge_page_bytes(), page_bytes());
  const File file(memfd_create("mapped", MFD_CLOEXEC));
  const Mapping first(file, size + page_bytes());
  const Mapping second(file, size + page_bytes());
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(first.base()) % size, 0);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(second.base()) % size, 0);
}

TEST(Pages, ABusGrowsByLittleWhateverTheHugePage) {
  for (const std::size_t huge_page : kHugePageSizes) {
    for (std::size_t bus = mebibytes(2); bus <= kMaxCapacityBytes; bus += mebibytes(1)) {
      const std::size_t step = bus_growth_step(bus, huge_page);
      ASSERT_TRUE(step != 0 && step % kChunkBytes == 0) << bus << ' ' << huge_page;
      ASSERT_LE(step, std::min(bus / 8, mebibytes(32))) << bus << ' ' << huge_page;
    }
  }
}

TEST(Pages, ALargeBusGrowsByWholeHugePages) {
  EXPECT_EQ(bus_growth_step(mebibytes(16), mebibytes(2)), mebibytes(2));
  EXPECT_EQ(bus_growth_step(mebibytes(255), mebibytes(32)), mebibytes(2));
  EXPECT_EQ(bus_growth_step(mebibytes(256), mebibytes(32)), mebibytes(32));
}

TEST(Pages, AMappingTurnIsShortAndSplitsNoHugePageThatTheBusGrewBy) {
  for (const std::size_t huge_page : kHugePageSizes) {
    const std::size_t step = bus_growth_step(kMaxCapacityBytes, huge_page);
    for (std::size_t from = 0; from < mebibytes(1100); from += kChunkBytes) {
      const std::size_t end = end_of_mapping_turn(from, huge_page);
      ASSERT_TRUE(end > from && end - from <= mebibytes(32)) << from << ' ' << huge_page;
      ASSERT_EQ(end % step, 0) << from << ' ' << huge_page;
    }
  }
}

}  // namespace
}  // namespace latchbus::detail
