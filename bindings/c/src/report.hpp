// Builds a report for C: a struct that points to others, all of which one `latchbus_free` frees.
#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <memory_resource>
#include <new>
#include <span>
#include <string>
#include <string_view>

#include <latchbus/latchbus.h>

namespace latchbus::c {

class Report {
 public:
  /// What stands just before the struct that the caller is given.
  struct alignas(std::max_align_t) Header {
    std::pmr::monotonic_buffer_resource* memory;
  };

  template <class T>
  const T* copy(const T& item) {
    return new (memory_->allocate(sizeof(T), alignof(T))) T(item);
  }

  /// An array of what `convert` makes of each item.
  template <class Items, class Convert>
  const auto* array(const Items& items, Convert&& convert) {
    using Element = decltype(convert(*std::begin(items)));
    Element* const elements =
        std::pmr::polymorphic_allocator<Element>(memory_.get()).allocate(std::size(items));
    Element* next = elements;
    for (const auto& item : items) std::construct_at(next++, convert(item));
    return elements;
  }

  /// An array of pointers, for structs that may grow.
  template <class Items, class Convert>
  const auto* pointers(const Items& items, Convert&& convert) {
    return array(items, [&](const auto& item) { return copy(convert(*this, item)); });
  }

  /// A copy that a NUL follows.
  const char* text(std::string_view text);
  latchbus_strings strings(std::span<const std::string> strings);

  /// Hands all the memory over to whoever gets the pointer.
  template <class T>
  const T* finish(const T& root) {
    auto* const header = new (memory_->allocate(sizeof(Header) + sizeof(T))) Header{nullptr};
    header->memory = memory_.release();
    return new (header + 1) T(root);
  }

 private:
  std::unique_ptr<std::pmr::monotonic_buffer_resource> memory_ =
      std::make_unique<std::pmr::monotonic_buffer_resource>(std::pmr::new_delete_resource());
};

/// A report of what `convert(report, source)` gives.
template <class Source, class Convert>
const auto* report_of(const Source& source, Convert&& convert) {
  Report report;
  return report.finish(convert(report, source));
}

const latchbus_strings* report_of(std::span<const std::string> strings);

}  // namespace latchbus::c
