// The bytes of a request, a reply or a progress report, on their way from one process to another.
//
// A payload that is too large for its line has a block. The sender notes the block in a link of the
// cell, and only then makes it that link's. Whoever changes its state back has it. So a block is at
// any instruction either a participant's or a link's, and anyone may try to take it at any time.
#pragma once

#include <span>

#include "read/value_builder.hpp"
#include "service/endpoint.hpp"
#include "service/mailbox.hpp"

namespace latchbus::detail {

/// The block that is this link's, if any. The link may be garbage.
[[gnu::noinline]] Block linked_block(const Cache& cache, const std::atomic<Ref>& link) noexcept;

/// Frees the blocks of a cell's links.
[[gnu::noinline]] void discard_payloads(const Cache& cache, const Cell& cell) noexcept;

/// A message that is ready to go into a cell. Until it does, a loan stays its caller's.
class StagedPayload {
 public:
  StagedPayload(const Endpoint& sender, const Outgoing& message) noexcept
      : sender_(sender), bus_(sender.bus()), message_(message) {}
  StagedPayload(const StagedPayload&) = delete;
  StagedPayload& operator=(const StagedPayload&) = delete;
  ~StagedPayload() {
    if (block_ && message_.loan == nullptr) bus_.cache.heap.free(block_);
  }

  [[nodiscard]] bool needs_block() const noexcept {
    return message_.size > Version::kEmbeddedBytes || message_.loan != nullptr;
  }
  /// The memory that it will take, which for a loan that has shrunk is more than its size.
  [[nodiscard]] std::size_t footprint() const noexcept {
    return std::max(message_.size, loaned_block().capacity());
  }
  /// Writes the message, into a block if it needs one or `always_in_block`.
  [[nodiscard]] Status::Code stage(bool always_in_block = false) {
    if (needs_block() || always_in_block) [[unlikely]]
      return stage_in_block();
    message_.write(message_.source, std::span(embedded_).first(message_.size));
    return Status::done;
  }

  void move_into(Payload& payload) noexcept {
    payload.size.store(static_cast<std::uint32_t>(message_.size), kRelaxed);
    if (block_) [[unlikely]]
      return link_to(payload.block);
    payload.block.store(0, kRelaxed);
    payload.bytes = embedded_;
  }
  /// For one that is in a block. The link must have no other.
  [[gnu::noinline]] void link_to(std::atomic<Ref>& link) noexcept;
  [[nodiscard]] PayloadHeader& header() const noexcept {
    return *bus_.cache.segment.at<PayloadHeader>(block_.ref());
  }

 private:
  /// None unless the message is in a loan of this attachment's.
  [[nodiscard, gnu::noinline]] Block loaned_block() const noexcept;
  [[gnu::noinline]] Status::Code stage_in_block();

  const Endpoint& sender_;
  Context& bus_;
  const Outgoing& message_;
  Block block_;
  alignas(32) std::array<std::byte, Version::kEmbeddedBytes> embedded_{};
};

/// All that a `Value` says of a payload, but for its key and bytes.
struct PayloadLabel {
  Seq number;
  std::uint64_t time_ns;
  ParticipantId sender;
  TypeId type;
  std::uint32_t size;
};

/// Makes a value of bytes that nobody is changing. If they are in a block, and too many to copy, it
/// holds the block, or throws `Errc::limit`.
inline void read_payload(const Endpoint& endpoint, const PayloadLabel& label,
                         const std::byte* bytes, const Block& block, Value& into) {
  Version version{};
  version.time_ns = label.time_ns;
  version.describe(label.sender, label.type, label.size, Version::form_for(label.size));
  if (!block) [[likely]] {
    std::memcpy(version.data.data(), bytes, Version::kEmbeddedBytes);
  } else if (label.size <= Version::kEmbeddedBytes) {
    version.embed(bytes, label.size);
  } else {
    version.place_in(block.ref(), label.size, block.capacity());
  }
  const ValueBuilder builder(endpoint.bus(), into);
  builder.start(label.number, version);
  builder.share_name(endpoint.shared_name());
  static_cast<void>(builder.take_bytes(version, bytes, [] { return true; }));
}

/// The block of a link, taken from it for one scope. None if another was quicker.
class TakenPayload {
 public:
  TakenPayload(const Cache& cache, const std::atomic<Ref>& link) noexcept;
  TakenPayload(const TakenPayload&) = delete;
  TakenPayload& operator=(const TakenPayload&) = delete;
  /// Retired and not freed, since a value may now hold it, and its sender may want it again.
  ~TakenPayload() {
    if (block_) cache_.heap.retire(block_);
  }

  explicit operator bool() const noexcept { return static_cast<bool>(block_); }
  [[nodiscard]] const Block& block() const noexcept { return block_; }
  [[nodiscard]] PayloadHeader& header() const noexcept {
    return *cache_.segment.at<PayloadHeader>(block_.ref());
  }

 private:
  const Cache& cache_;
  Block block_;
};

}  // namespace latchbus::detail
