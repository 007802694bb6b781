// The fast path's steps, for a biased publisher that sends single values of one size.
//
// Such a flood is bound by the instructions of each publish. So all that can be is worked out
// beforehand, and nothing here makes a call, which would have it save registers.
#pragma once

#include <array>

#include "channel/appender.hpp"
#include "channel/writers.hpp"

namespace latchbus::detail {

class Repeater {
 public:
  enum class Outcome : std::uint8_t { declined, published, needs_follow_up };

  Repeater() noexcept = default;
  /// After a biased publish of that size, once both of the key's slots describe such a value. The
  /// writer's clock must use cycles. `settings` is the cell's word from `fan_out` on, and `blocks`
  /// are by the slot that names each.
  Repeater(Writer& writer, const Key& key, const Appender& appender, const Bias& bias,
           std::uint64_t bias_state, std::uint64_t settings, std::size_t size,
           std::array<Ref, 2> blocks) noexcept
      : size_(size),
        thread_(writer.thread),
        clock_(&writer.clock),
        slot_(writer.slot),
        key_(key),
        appender_(appender),
        bias_(&bias),
        bias_state_(bias_state),
        settings_(settings),
        route_(&key.route_word()),
        type_(key.current().type),
        shape_(Appender::shape_of(key.number(), key.current().form, {nullptr, size})),
        frame_bytes_(shape_.frame_bytes()),
        versions_{&key.cell().versions[0], &key.cell().versions[1]},
        blocks_{key.segment().at<ValueHeader>(blocks[0]),
                key.segment().at<ValueHeader>(blocks[1])} {}

  void stop() noexcept { size_ = Repeater().size_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool suits(std::size_t size) const noexcept {
    if (size != size_) [[unlikely]]
      return false;
    return thread_->load(kRelaxed) == this_thread();
  }

  /// An `embedded` value comes with zeroes up to 32 bytes if `IsPadded`. If it needs a follow-up,
  /// its writer is still busy.
  template <Form Shape, bool IsPadded>
  Outcome publish(const std::byte* bytes, std::size_t size, Seq& seq) const noexcept {
    std::uint64_t time_ns = 0;
    if (!clock_->extrapolate(time_ns)) [[unlikely]]  // [fork]
      return Outcome::declined;
    WriterSlot& slot = *slot_;
    // The key's last time is this thread's too.
    time_ns = std::max(time_ns, slot.last_time_ns.load(kRelaxed) + 1);
    slot.last_time_ns.store(time_ns, kRelaxed);
    Writer::enter(slot, key_.number(), appender_.channel().ref());
    if (!is_still_biased() || !has_same_way()) [[unlikely]]
      return decline();
    const std::size_t frame_bytes = frame_bytes_for<Shape>(size);
    const Appender::Staged place = appender_.at_tail(1, frame_bytes);
    if (!Appender::plainly_fits(place)) [[unlikely]]
      return decline();
    // The frame's own line is not fetched: a subscriber that polls it would take it back meanwhile.
    Appender::fetch_ahead(place, frame_bytes);

    seq = key_.seq() + 1;
    std::atomic_thread_fence(kRelease);  // [overwrite] As in `Key::spare_for`.
    Version& version = *versions_[seq % 2];
    version.time_ns = time_ns;
    if constexpr (Shape == Form::copied) {
      ValueHeader& block = *blocks_[seq % 2];
      block.seq.store(seq, kRelaxed);
      copy_to_both(block.bytes(), place, bytes, size);
    } else if constexpr (IsPadded) {
      copy_piece(reinterpret_cast<std::byte*>(&version.data), place.frame->payload(), bytes, 0);
    } else {
      version.embed(bytes, size);
      store_words(place.frame->payload(), &version.data, sizeof version.data);
    }
    Appender::describe(place, shape_, Frame::pack(seq, 0) | type_, time_ns);
    key_.commit(seq);
    appender_.publish(place);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // [bias]
    if (!is_still_biased()) [[unlikely]]
      return Outcome::needs_follow_up;
    if (place.queue->attention.load() != 0) [[unlikely]]  // [attention]
      return Outcome::needs_follow_up;
    slot_->busy.store(0, kRelease);
    return Outcome::published;
  }

 private:
  static constexpr std::size_t kPieceBytes = Version::kEmbeddedBytes;

  /// Loads once, and stores twice.
  static void copy_piece(std::byte* last_value, std::byte* payload, const std::byte* from,
                         std::size_t at) noexcept {
    using Half = std::uint64_t __attribute__((vector_size(kPieceBytes / 2), aligned(1), may_alias));
    const Half low = *reinterpret_cast<const Half*>(from + at);
    const Half high = *reinterpret_cast<const Half*>(from + at + sizeof(Half));
    for (std::byte* const to : {last_value + at, payload + at}) {
      *reinterpret_cast<Half*>(to) = low;
      *reinterpret_cast<Half*>(to + sizeof(Half)) = high;
    }
  }
  /// For more than one piece. As in `Appender::fill`, the frame's first line comes last.
  static void copy_to_both(std::byte* last_value, const Appender::Staged& place,
                           const std::byte* from, std::size_t size) noexcept {
    std::byte* const payload = place.frame->payload();
    for (std::size_t at = kPieceBytes; at + kPieceBytes < size; at += kPieceBytes) {
      copy_piece(last_value, payload, from, at);
    }
    copy_piece(last_value, payload, from, size - kPieceBytes);
    copy_piece(last_value, payload, from, 0);
  }

  [[nodiscard]] bool is_still_biased() const noexcept {
    return bias_->state.load(kRelaxed) == bias_state_;  // [bias]
  }
  /// The key's claim and history change only under its lock. And the bias would have been revoked
  /// if we had been taken for dead, or anyone had joined.
  [[nodiscard]] bool has_same_way() const noexcept {
    std::uint64_t settings = 0;
    load_words(&settings, &key_.cell().fan_out, sizeof settings);
    return settings == settings_ &&
           appender_.channel()->state.load() == appender_.channel_id() &&  // [closing]
           route_->load() == 0 &&                                          // [route]
           appender_.header().status.load(kRelaxed) == BusStatus::open;
  }
  /// A constant where the compiler knows the size's class.
  template <Form Shape>
  [[nodiscard]] std::size_t frame_bytes_for(std::size_t size) const noexcept {
    if constexpr (Shape == Form::embedded) return 64;
    return sizeof(Frame) + size <= 128 ? 128 : frame_bytes_;
  }
  [[nodiscard]] Outcome decline() const noexcept {
    slot_->busy.store(0, kRelease);
    return Outcome::declined;
  }

  std::size_t size_ = ~std::size_t{0};
  const ThreadNumbers::Holder* thread_ = nullptr;
  const FastClock* clock_ = nullptr;
  WriterSlot* slot_ = nullptr;
  Key key_;
  Appender appender_;
  const Bias* bias_ = nullptr;
  std::uint64_t bias_state_ = 0;
  std::uint64_t settings_ = 0;
  const std::atomic<std::uint8_t>* route_ = nullptr;
  std::uint64_t type_ = 0;
  Frame::Shape shape_{};
  std::size_t frame_bytes_ = 0;
  std::array<Version*, 2> versions_{};
  std::array<ValueHeader*, 2> blocks_{};
};

}  // namespace latchbus::detail
