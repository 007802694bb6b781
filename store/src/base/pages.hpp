// The kernel's page sizes. With pages of 4, 16 or 64 KiB, a huge page is 2, 32 or 512 MiB.
#pragma once

#include <cstddef>

namespace latchbus::detail {

[[nodiscard]] std::size_t page_bytes() noexcept;
/// Of a transparent huge page. 0 if the kernel has none, or /sys is not there to tell.
[[nodiscard]] std::size_t huge_page_bytes() noexcept;
/// The size in a file such as the kernel's `hpage_pmd_size`, or 0 if it holds no such size.
[[nodiscard]] std::size_t read_huge_page_bytes(const char* path) noexcept;

/// Offsets or addresses.
struct PageRange {
  std::size_t from = 0;
  std::size_t to = 0;

  [[nodiscard]] constexpr std::size_t size() const noexcept { return to - from; }
  bool operator==(const PageRange&) const = default;
};

/// The whole pages of that size within a range. A size of 0 has none.
constexpr PageRange whole_pages(PageRange range, std::size_t bytes_each) noexcept {
  if (bytes_each == 0) return {};
  const std::size_t from = (range.from + bytes_each - 1) / bytes_each * bytes_each;
  const std::size_t to = range.to / bytes_each * bytes_each;
  return from < to ? PageRange{from, to} : PageRange{};
}

}  // namespace latchbus::detail
