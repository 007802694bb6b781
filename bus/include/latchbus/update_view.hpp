// An update as `Subscriber::poll` hands it to a handler.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <latchbus/value.hpp>

namespace latchbus {
namespace detail {
class Receiver;
class ViewRun;
}  // namespace detail

/// It has all that an `Update` has, and `as`, `view` and `text` too. It is read in place, so it and
/// all that it returns are good only until the handler returns.
class UpdateView : public detail::TypedAccess<UpdateView, 32> {
 public:
  [[nodiscard]] std::string_view key() const noexcept { return key_; }
  [[nodiscard]] std::span<const std::byte> bytes() const noexcept { return {bytes_, size_}; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] Seq seq() const noexcept { return seq_; }
  [[nodiscard]] WriterId writer() const noexcept { return writer_; }
  [[nodiscard]] std::uint64_t type_tag() const noexcept { return type_; }

  [[nodiscard]] Hash hash() const noexcept {
    return update_ != nullptr ? update_->hash() : hash_of(bytes());
  }
  [[nodiscard]] Clock::time_point time() const noexcept {
    return update_ != nullptr ? update_->time() : Clock::time_point(since_boot()) - suspended_;
  }
  [[nodiscard]] Duration age() const noexcept {
    return update_ != nullptr ? update_->age() : detail::age_of(time(), suspended_);
  }
  [[nodiscard]] Kind kind() const noexcept {
    return update_ != nullptr ? update_->kind() : Kind::updated;
  }
  [[nodiscard]] std::uint64_t missed() const noexcept {
    return update_ != nullptr ? update_->missed() : 0;
  }
  [[nodiscard]] bool ends_transaction() const noexcept {
    return update_ == nullptr || update_->ends_transaction();
  }
  [[nodiscard]] std::span<const FilterId> matches() const noexcept {
    return update_ != nullptr ? update_->matches() : std::span<const FilterId>();
  }

  /// An update that may be kept. A value of over `kMaxCopiedBytes` is shared, and not copied.
  [[nodiscard]] LATCHBUS_API Update to_update() const;

 private:
  friend TypedAccess;
  friend class detail::Receiver;
  friend class detail::ValueBuilder;
  friend class detail::ViewRun;

  UpdateView() noexcept = default;

  [[nodiscard]] bool has_bytes() const noexcept {
    return update_ == nullptr || summarise(*update_).has_bytes;
  }
  [[nodiscard]] Duration since_boot() const noexcept {
    return Duration(static_cast<std::int64_t>(*stamp_ + stamp_offset_));
  }

  std::string_view key_;
  const std::byte* bytes_ = nullptr;
  std::size_t size_ = 0;
  Seq seq_ = 0;
  detail::TypeTag type_ = 0;
  WriterId writer_{};
  const Update* update_ = nullptr;  // If it is a view of one. If not, it follows its key's last.
  // The time is read only if it is asked for.
  const std::uint64_t* stamp_ = nullptr;
  std::uint64_t stamp_offset_ = 0;
  Duration suspended_{};
};

namespace detail {

/// Views of one key that lie at even steps. The library says where, so this header knows nothing of
/// a bus's layout, and the loop over them is compiled together with its handler.
class ViewRun {
 public:
  ViewRun() noexcept = default;
  explicit ViewRun(const Update& update) noexcept : count_(1) {
    first_.key_ = update.key();
    first_.bytes_ = update.bytes().data();
    first_.size_ = update.size();
    first_.seq_ = update.seq();
    first_.type_ = update.type_tag();
    first_.writer_ = update.writer();
    first_.update_ = &update;
  }

  [[nodiscard]] const UpdateView& first() const noexcept { return first_; }
  [[nodiscard]] std::size_t size() const noexcept { return count_; }
  /// Whether nothing more was ready behind it.
  [[nodiscard]] bool is_last() const noexcept { return is_last_; }

  void skip(std::size_t count) noexcept {
    count_ -= count;
    first_.bytes_ += count * stride_;
    first_.seq_ += count;
    first_.stamp_ += count * stamp_stride_;
    first_.stamp_offset_ += count * stamp_step_;
  }

 private:
  friend class Receiver;

  UpdateView first_;
  std::size_t count_ = 0;
  std::size_t stride_ = 0;
  // Either each has a time of its own, or they count on from one.
  std::size_t stamp_stride_ = 0;
  std::uint64_t stamp_step_ = 0;
  bool is_last_ = false;
};

}  // namespace detail
}  // namespace latchbus
