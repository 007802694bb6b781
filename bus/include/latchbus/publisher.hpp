// Writes one key, without looking it up each time.
//
// `publish` and `loan` wait for locks, grow the bus, and throw `Error`. Their `try_` forms never
// wait: they return `Errc::busy` or `Errc::full` instead. A failed publish changes nothing, and
// leaves its loan with the caller.
//
// A batch is the same as publishing its values in turn, and is no transaction: if it fails, those
// before stay published. Small values in a batch share a reading of the clock, a lock and a
// wake-up.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include <latchbus/describe.hpp>
#include <latchbus/detail/publisher_core.hpp>
#include <latchbus/error.hpp>
#include <latchbus/loan.hpp>
#include <latchbus/options.hpp>
#include <latchbus/types.hpp>

namespace latchbus {

class Bus;

/// Publishes values of type `T`. If `T` has fields, the key may take levels from its fields, as
/// in "ticks/{symbol}"; `{{` and `}}` then stand for braces.
template <class T = void>
class Publisher {
  static_assert(detail::reflect::check_publishable<T>());

 public:
  Seq publish(const T& value) {
    if constexpr (kFitsOnStack) {
      const Unpadded<1> one({&value, 1});
      const Seq seq = publish_fast(one.bytes());
      return seq != 0 ? seq : core_.publish(one.bytes());
    } else {
      return publish(filled(loan(), value));
    }
  }
  Result<Seq> try_publish(const T& value) noexcept {
    if constexpr (kFitsOnStack) {
      const Unpadded<1> one({&value, 1});
      const Seq seq = publish_fast(one.bytes());
      return seq != 0 ? seq : core_.try_publish(one.bytes());
    } else {
      Result<TypedLoan<T>> draft = try_loan();
      return draft ? try_publish(filled(*std::move(draft), value)) : draft.error();
    }
  }

  /// Returns the last one's number, or 0 if there are none.
  Seq publish_batch(std::span<const T> values) {
    Seq last = 0;
    for (; !values.empty(); values = values.subspan(std::min(values.size(), kStaged))) {
      if constexpr (kFitsOnStack) {
        last = core_.publish_batch(Unpadded<kStaged>(values).bytes(), sizeof(T));
      } else {
        last = publish(values.front());
      }
    }
    return last;
  }
  /// Returns how many went in, from the front. It is an error only if the first did not.
  Result<std::size_t> try_publish_batch(std::span<const T> values) noexcept {
    std::size_t done = 0;
    while (done != values.size()) {
      const Result<std::size_t> more = try_publish_some(values.subspan(done));
      if (!more) return done != 0 ? done : more;
      done += *more;
    }
    return done;
  }

  TypedLoan<T> loan() { return TypedLoan<T>(core_.loan(sizeof(T))); }
  Result<TypedLoan<T>> try_loan() noexcept {
    Result<Loan> loan = core_.try_loan(sizeof(T));
    if (!loan) return loan.error();
    return TypedLoan<T>(*std::move(loan));
  }

  // Templates, so that `publish({})` can only mean a value.
  Seq publish(std::same_as<TypedLoan<T>> auto&& loan) { return core_.publish(unpadded(loan)); }
  Result<Seq> try_publish(std::same_as<TypedLoan<T>> auto&& loan) noexcept {
    return core_.try_publish(unpadded(loan));
  }

  /// How many subscribers would hear of a publish now. With fields in its key, it is of the last
  /// key.
  [[nodiscard]] std::size_t subscriber_count() const { return core_.subscriber_count(); }
  [[nodiscard]] std::string_view key() const noexcept { return core_.key(); }

 private:
  friend class Bus;
  explicit Publisher(detail::PublisherCore core) noexcept : core_(std::move(core)) {}

  using Core = detail::PublisherCore;

  static constexpr bool kFitsOnStack = sizeof(T) <= kMaxCopiedBytes;

  /// How many values of a batch are copied at a time. An odd number takes one lock fewer.
  static constexpr std::size_t kStaged = kFitsOnStack ? (4032 / sizeof(T) - 1) | 1 : 1;

  /// The first few values, or copies of them with their padding zeroed. A single short one has
  /// zeroes behind it, as `publish_fast` needs.
  template <std::size_t Most>
  class Unpadded {
   public:
    explicit Unpadded(std::span<const T> values) noexcept : count_(std::min(values.size(), Most)) {
      if constexpr (detail::reflect::has_no_padding<T>() && kSpareBytes == 0) {
        first_ = reinterpret_cast<const std::byte*>(values.data());
      } else {
        if constexpr (kSpareBytes != 0) std::memset(copies_, 0, sizeof copies_);
        std::memcpy(copies_, std::as_bytes(values).data(), count_ * sizeof(T));
        for (std::size_t index = 0; index < count_; ++index) {
          detail::reflect::clear_padding(reinterpret_cast<T*>(copies_) + index);
        }
      }
    }
    [[nodiscard]] std::span<const std::byte> bytes() const noexcept {
      return {first_, count_ * sizeof(T)};
    }

   private:
    static constexpr std::size_t kSpareBytes =
        Core::kSizeStep - std::min(Core::kSizeStep, Most * sizeof(T));

    alignas(T) std::byte copies_[Most * sizeof(T) + kSpareBytes];
    const std::byte* first_ = copies_;
    std::size_t count_;
  };

  Seq publish_fast(std::span<const std::byte> value) noexcept {
    return core_.publish_fast<Core::size_class(sizeof(T))>(value.data(), sizeof(T));
  }

  Result<std::size_t> try_publish_some(std::span<const T> values) noexcept {
    if constexpr (kFitsOnStack) {
      return core_.try_publish_batch(Unpadded<kStaged>(values).bytes(), sizeof(T));
    } else {
      const Result<Seq> seq = try_publish(values.front());
      return seq ? Result<std::size_t>(1) : seq.error();
    }
  }

  static TypedLoan<T> filled(TypedLoan<T> loan, const T& value) noexcept {
    std::memcpy(loan.bytes().data(), &value, sizeof(T));
    return loan;
  }

  static Loan& unpadded(TypedLoan<T>& loan) noexcept {
    if (loan.loan_.writable()) detail::reflect::clear_padding(loan.get());
    return loan.loan_;
  }

  detail::PublisherCore core_;
};

/// Publishes bytes of any size. They have no fields, so a key such as "ticks/{symbol}" is refused.
template <>
class Publisher<void> {
 public:
  Seq publish(std::span<const std::byte> bytes) { return core_.publish(bytes); }
  Seq publish(std::string_view text) { return publish(std::as_bytes(std::span(text))); }
  Seq publish(Loan&& loan) { return core_.publish(loan); }
  /// Publishes messages of one size that lie end to end. Returns as `Publisher<T>`'s do.
  Seq publish_batch(std::span<const std::byte> messages, std::size_t message_bytes) {
    return core_.publish_batch(messages, message_bytes);
  }
  Loan loan(std::size_t size) { return core_.loan(size); }
  /// As `Bus::erase`, but with this publisher's back-pressure, and even if it is exclusive.
  bool erase() { return core_.erase(); }

  Result<Seq> try_publish(std::span<const std::byte> bytes) noexcept {
    return core_.try_publish(bytes);
  }
  Result<Seq> try_publish(std::string_view text) noexcept {
    return try_publish(std::as_bytes(std::span(text)));
  }
  Result<Seq> try_publish(Loan&& loan) noexcept { return core_.try_publish(loan); }
  Result<std::size_t> try_publish_batch(std::span<const std::byte> messages,
                                        std::size_t message_bytes) noexcept {
    return core_.try_publish_batch(messages, message_bytes);
  }
  Result<Loan> try_loan(std::size_t size) noexcept { return core_.try_loan(size); }

  /// How many subscribers would hear of a publish now. With fields in its key, it is of the last
  /// key.
  [[nodiscard]] std::size_t subscriber_count() const { return core_.subscriber_count(); }
  [[nodiscard]] std::string_view key() const noexcept { return core_.key(); }

 private:
  friend class Bus;
  explicit Publisher(detail::PublisherCore core) noexcept : core_(std::move(core)) {}

  detail::PublisherCore core_;
};

}  // namespace latchbus
