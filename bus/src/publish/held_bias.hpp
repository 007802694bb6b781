// A publisher's side of a bias: earning it, and what it has while it keeps its key's lock. See
// channel/biases.hpp for the protocol.
#pragma once

#include <array>
#include <utility>

#include "context/context.hpp"

namespace latchbus::detail {

class HeldBias {
 public:
  static constexpr std::size_t kNoSize = ~std::size_t{0};

  void allow() noexcept { is_allowed_ = true; }

  // Earning it.

  /// Returns whether it is time to `try_to_earn`.
  [[nodiscard]] bool count_publish() noexcept { return --publishes_left_ == 0; }
  [[nodiscard]] bool is_due() const noexcept { return publishes_left_ == 0; }
  void restart_count() noexcept { publishes_left_ = kPublishesToEarn; }
  /// Under the key's lock. If true, the bias has the lock in its place.
  bool try_to_earn(Context& bus, Recycler& recycler, const Writer& writer, const Key& key,
                   Ref channel) noexcept;

  // Using it.

  explicit operator bool() const noexcept { return bias_ != nullptr; }
  [[nodiscard]] bool is_unrevoked() const noexcept {
    return bias_->state.load(kRelaxed) == state_;  // [bias]
  }
  [[nodiscard]] bool suits(Form form, std::size_t size) const noexcept {
    return form == form_ && size <= most_bytes_;
  }
  // `copied` values use two blocks in turn.
  void place(Version& version, Seq seq, std::size_t size) const noexcept {
    version.place_in(blocks_[seq % 2], size, sizeof(ValueHeader) + most_bytes_);
  }
  [[nodiscard]] std::byte* take_block_for(Seq seq) const noexcept {
    ValueHeader& header = *headers_[seq % 2];
    header.seq.store(seq, kRelaxed);
    return header.bytes();
  }

  /// Notes that both of the key's slots describe a value of that size, which has such a frame.
  void repeat(std::size_t size, Frame::Shape shape) noexcept {
    repeated_size_ = size;
    repeated_shape_ = shape;
  }
  [[nodiscard]] std::size_t repeated_size() const noexcept { return repeated_size_; }
  [[nodiscard]] Frame::Shape repeated_shape() const noexcept { return repeated_shape_; }

  // Ending it.

  /// Between publishes, so that the lock can be had with no barrier.
  void give_up() noexcept {
    if (bias_ != nullptr) Biases::give_up(forget(), state_);
  }
  Bias& forget() noexcept {
    repeated_size_ = kNoSize;
    return *std::exchange(bias_, nullptr);
  }

 private:
  /// A bias costs whoever revokes it a system call.
  static constexpr std::uint32_t kPublishesToEarn = 1024;

  std::size_t repeated_size_ = kNoSize;
  Frame::Shape repeated_shape_{};
  Bias* bias_ = nullptr;
  std::uint64_t state_ = 0;
  // By the slot of the key that names each.
  std::array<ValueHeader*, 2> headers_{};
  std::array<Ref, 2> blocks_{};
  std::size_t most_bytes_ = 0;
  Form form_ = Form::absent;
  bool is_allowed_ = false;
  std::uint32_t publishes_left_ = kPublishesToEarn;
  std::uint64_t counting_since_ns_ = 0;
};

}  // namespace latchbus::detail
