// From a caller's name and bytes to a commit.
#pragma once

#include <span>
#include <string_view>

#include "context/context.hpp"
#include "publish/commit.hpp"
#include "publish/retry.hpp"

namespace latchbus::detail {

/// A key by name, and the handle that last stood for it.
struct Target {
  std::string_view name;
  Key key{};
};

/// Finds the target's key. If it is absent: makes it, or else returns `unmet`.
Status resolve(Context& bus, Target& target, bool create) noexcept;

/// Runs `step(writer, key)` on the target's key, looking it up again as often as it turns out gone.
template <class Step>
Status on_key(Context& bus, Target& target, bool create, Step&& step) noexcept {
  if (const Status::Code code = bus.usability(); code != Status::done) [[unlikely]]
    return code;
  Writer* const writer = bus.channels.writers.mine();
  if (writer == nullptr) [[unlikely]]
    return Status::no_writer;
  for (;;) {
    if (!target.key) [[unlikely]] {
      if (const Status found = resolve(bus, target, create); !found.ok()) return found;
    }
    const Status status = step(*writer, target.key);
    if (status.code != Status::key_gone) [[likely]]
      return status;
    target.key = {};
  }
}

/// One try at a commit. It makes the key only if the draft could then go in.
inline Status try_commit(Context& bus, Target& target, Draft& draft) noexcept {
  const bool create = draft.version.present() && draft.expected.value_or(0) == 0;
  return on_key(bus, target, create,
                [&](Writer& writer, const Key& key) { return commit(bus, writer, key, draft); });
}

/// Takes a block for a value of that size. With no recycler, the thread's own serves.
inline Status allocate_value(Context& bus, Recycler* recycler, std::size_t size, Filler filler,
                             Block& block) noexcept {
  if (const Status::Code code = bus.usability(); code != Status::done) return code;
  if (size > kMaxValueBytes) return Status::too_large;
  if (recycler == nullptr) {
    Writer* const writer = bus.channels.writers.mine();
    if (writer == nullptr) return Status::no_writer;
    recycler = &writer->recycler;
  }
  block = recycler->allocate(bus.cache.heap, sizeof(ValueHeader) + size, filler);
  return block ? Status::done : Status::no_room;
}

/// Makes a draft of bytes that are already in place in a block, or that need none.
inline void describe_bytes(const Context& bus, Draft& draft, TypeId type,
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

/// Copies and hashes bytes that are too many to embed, into a block that the draft then has.
Status copy_into_draft(Context& bus, Draft& draft, TypeId type,
                       std::span<const std::byte> bytes) noexcept;

/// A draft of a copy of the caller's bytes, whose block is freed unless it gets committed.
class CopiedDraft : public Draft {
 public:
  CopiedDraft(Context& bus, TypeId type, std::span<const std::byte> source) noexcept
      : bus_(bus), source_(source), type_(type) {}
  CopiedDraft(const CopiedDraft&) = delete;
  CopiedDraft& operator=(const CopiedDraft&) = delete;
  ~CopiedDraft() {
    if (block) bus_.cache.heap.free(block);
  }

  /// Copies on the first try that finds room, and not again.
  Status copy() noexcept {
    if (source_.size() <= Version::kEmbeddedBytes) {
      describe_bytes(bus_, *this, type_, source_, {});
    } else if (!block) {
      return copy_into_draft(bus_, *this, type_, source_);
    }
    return Status::done;
  }

  Status try_commit_to(Target& target) noexcept {
    if (const Status copied = copy(); !copied.ok()) return copied;
    return try_commit(bus_, target, *this);
  }

 private:
  Context& bus_;
  std::span<const std::byte> source_;
  TypeId type_;
};

/// The type's place in the bus's table, which gets it if need be. `key` is for messages.
TypeId register_type(Context& bus, std::string_view key, const TypeInfo& type);

}  // namespace latchbus::detail
