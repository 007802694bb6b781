// From a caller's name and bytes to a commit, and the waiting that the throwing calls do.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "attachment.hpp"
#include "backoff.hpp"
#include "commit.hpp"

namespace latchbus::detail {

/// A key by name, and the handle that last stood for it.
struct Target {
  std::string_view name;
  Key key{};
};

/// Finds the target's key. If it is absent: makes it, or else returns `unmet`.
Outcome resolve(Attachment& bus, Target& target, bool create) noexcept;

/// Runs `step(writer, key)` on the target's key, looking it up again as often as it turns out gone.
template <class Step>
Outcome on_key(Attachment& bus, Target& target, bool create, Step&& step) noexcept {
  if (const Status status = bus.usability(); status != Status::done) [[unlikely]]
    return status;
  Writer* const writer = bus.writers.mine();
  if (writer == nullptr) [[unlikely]]
    return Status::no_writer;
  for (;;) {
    if (!target.key) [[unlikely]] {
      if (const Outcome found = resolve(bus, target, create); !found.ok()) return found;
    }
    const Outcome outcome = step(*writer, target.key);
    if (outcome.status != Status::key_gone) [[likely]]
      return outcome;
    target.key = {};
  }
}

/// One try at a commit. It makes the key only if the draft could then go in.
inline Outcome try_commit(Attachment& bus, Target& target, Draft& draft) noexcept {
  const bool create = draft.version.present() && draft.expected.value_or(0) == 0;
  return on_key(bus, target, create,
                [&](Writer& writer, const Key& key) { return commit(bus, writer, key, draft); });
}

/// Takes a block for a value of that size.
inline Outcome allocate_value(Attachment& bus, std::size_t size, Block& block) noexcept {
  if (const Status status = bus.usability(); status != Status::done) return status;
  if (size > kMaxValueBytes) return Status::too_large;
  Writer* const writer = bus.writers.mine();
  if (writer == nullptr) return Status::no_writer;
  block = writer->recycler.allocate(bus.store.heap, sizeof(ValueHeader) + size);
  return block ? Status::done : Status::no_room;
}

/// Makes a draft of bytes that are already in place in a block, or that need none.
inline void describe_bytes(const Attachment& bus, Draft& draft, TypeId type,
                           std::span<const std::byte> bytes, const Block& block) noexcept {
  Version& version = draft.version;
  draft.bytes = bytes;
  version.describe(bus.self(), type, bytes.size(), Version::form_for(bytes.size()));
  if (bytes.size() <= Version::kEmbeddedBytes) {
    version.embed(bytes.data(), bytes.size());
  } else {
    version.place_in(block.ref(), bytes.size(), block.capacity());
    draft.block = block;
  }
}

/// Fills a block that has just been taken. With no hash, the first reader that asks makes one.
inline void copy_into_block(const Attachment& bus, const Block& block,
                            std::span<const std::byte> bytes, Hash hash) noexcept {
  ValueHeader& header = *bus.store.segment.at<ValueHeader>(block.ref());
  // [overwrite] Pairs with the fence in `Key::is_current`: a reader still copying the block's last
  // value that sees any of these bytes also sees that it is no longer current.
  std::atomic_thread_fence(kRelease);
  std::memcpy(header.bytes(), bytes.data(), bytes.size());
  header.hash.store(hash, kRelaxed);
}

/// Copies and hashes bytes that are too many to embed, into a block that the draft then has.
Outcome copy_into_draft(Attachment& bus, Draft& draft, TypeId type,
                        std::span<const std::byte> bytes) noexcept;

/// A draft of a copy of the caller's bytes, whose block is freed unless it gets committed.
class CopiedDraft : public Draft {
 public:
  CopiedDraft(Attachment& bus, TypeId type, std::span<const std::byte> source) noexcept
      : bus_(bus), source_(source), type_(type) {}
  CopiedDraft(const CopiedDraft&) = delete;
  CopiedDraft& operator=(const CopiedDraft&) = delete;
  ~CopiedDraft() {
    if (block) bus_.store.heap.free(block);
  }

  /// Copies on the first try that finds room, and not again.
  Outcome copy() noexcept {
    if (source_.size() <= Version::kEmbeddedBytes) {
      describe_bytes(bus_, *this, type_, source_, {});
    } else if (!block) {
      return copy_into_draft(bus_, *this, type_, source_);
    }
    return Status::done;
  }

  Outcome try_commit_to(Target& target) noexcept {
    if (const Outcome copied = copy(); !copied.ok()) return copied;
    return try_commit(bus_, target, *this);
  }

 private:
  Attachment& bus_;
  std::span<const std::byte> source_;
  TypeId type_;
};

/// Decides whether a failed step is worth another try, and waits if it is.
class Patience {
 public:
  Patience(Attachment& bus, Duration backpressure_timeout) noexcept
      : bus_(bus), locks_(bus.lock_timeout), queues_(backpressure_timeout) {}

  bool allows_retry(const Outcome& outcome);

 private:
  Attachment& bus_;
  Backoff locks_;
  Backoff queues_;
  bool cleaned_ = false;
};

/// Repeats a step until it is `done` or `unmet`, and throws if it cannot be.
template <class Step>
Outcome persevere(Attachment& bus, const Attempt& attempt, Step&& step,
                  Duration backpressure_timeout = kForever) {
  Outcome outcome = step();
  if (outcome.status <= Status::unmet) [[likely]]
    return outcome;
  for (Patience patience(bus, backpressure_timeout); outcome.status > Status::unmet;
       outcome = step()) {
    if (!patience.allows_retry(outcome)) throw_outcome(bus, outcome, attempt);
  }
  return outcome;
}

/// Perseveres with a step that needs the set-up lock.
void in_setup(Attachment& bus, const Attempt& attempt, const std::function<Outcome()>& step);

/// The type's place in the bus's table, which gets it if need be. `key` is for messages.
TypeId register_type(Attachment& bus, std::string_view key, const TypeInfo& type);

}  // namespace latchbus::detail
