// The values under a pattern, in the byte order of their keys.
#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <string_view>

#include <latchbus/export.hpp>
#include <latchbus/value.hpp>

namespace latchbus {

/// A range to walk once, holding one value at a time. It is safe beside writers: a key that exists
/// throughout is given exactly once, and one that comes or goes meanwhile at most once.
class LATCHBUS_API Listing {
 public:
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = Value;
    using difference_type = std::ptrdiff_t;
    using pointer = const Value*;
    using reference = const Value&;

    Iterator() noexcept = default;

    const Value& operator*() const noexcept { return *value_; }
    const Value* operator->() const noexcept { return value_; }
    Iterator& operator++() {
      value_ = listing_->advance();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(const Iterator& other) const noexcept { return value_ == other.value_; }

   private:
    friend class Listing;
    Iterator(const Listing* listing, const Value* value) noexcept
        : listing_(listing), value_(value) {}

    const Listing* listing_ = nullptr;
    const Value* value_ = nullptr;
  };

  Listing(Listing&&) noexcept;
  Listing& operator=(Listing&&) noexcept;
  ~Listing();

  /// Starts from the first key, again if need be.
  [[nodiscard]] Iterator begin() const;
  [[nodiscard]] Iterator end() const noexcept { return {this, nullptr}; }

 private:
  friend class Bus;
  Listing(std::shared_ptr<detail::Context> bus, std::string_view pattern);
  [[nodiscard]] const Value* advance() const;

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace latchbus
