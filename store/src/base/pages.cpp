#include "base/pages.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <charconv>

namespace latchbus::detail {
namespace {

constinit std::size_t kernels_huge_page_bytes = 0;

/// Runs as the library loads, and before the program's static constructors, which may open a bus.
/// `Hugepagesize` in /proc/meminfo would not do: it is hugetlbfs's size, which can differ.
[[gnu::constructor(101)]] void learn_huge_page_bytes() {
  kernels_huge_page_bytes =
      read_huge_page_bytes("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size");
}

}  // namespace

std::size_t page_bytes() noexcept { return static_cast<std::size_t>(getpagesize()); }

std::size_t huge_page_bytes() noexcept { return kernels_huge_page_bytes; }

std::size_t read_huge_page_bytes(const char* path) noexcept {
  const int descriptor = ::open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return 0;
  std::array<char, 32> text{};
  const ssize_t length = ::read(descriptor, text.data(), text.size());
  ::close(descriptor);
  std::size_t bytes = 0;
  if (length > 0) std::from_chars(text.data(), text.data() + length, bytes);
  return std::has_single_bit(bytes) && bytes > page_bytes() ? bytes : 0;
}

}  // namespace latchbus::detail
