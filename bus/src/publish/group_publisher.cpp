#include <algorithm>
#include <vector>

#include <latchbus/detail/group_core.hpp>
#include <latchbus/detail/publisher_core.hpp>

#include "base/messages.hpp"
#include "data/value_rule.hpp"
#include "publish/group_path.hpp"
#include "publish/struct_key.hpp"
#include "publish/transaction_commit.hpp"

namespace latchbus::detail {
namespace {

void validate_group(std::span<const GroupMember> members, const PublisherOptions& options) {
  if (members.empty()) fail(Errc::invalid_argument, "a group needs at least one key");
  if (members.size() > kMaxTransactionKeys) {
    fail(Errc::limit, "a group takes at most ", kMaxTransactionKeys, " keys, and was given ",
         members.size(), ". Use several groups");
  }
  if (options.backpressure || options.skip_unchanged) {
    fail(Errc::invalid_argument, "a group publisher cannot have ",
         options.backpressure ? "backpressure" : "skip_unchanged", ". Leave that option out");
  }
  for (const GroupMember& member : members) {
    if (seems_to_name_a_field(member.key)) {
      fail(Errc::invalid_argument, "key ", in_quotes(member.key),
           " names a field, and a group's keys are fixed. Use a Transaction");
    }
    if (&*std::ranges::find(members, member.key, &GroupMember::key) != &member)
      fail(Errc::invalid_argument, "a group names ", in_quotes(member.key), " twice");
  }
}

Outgoing as_outgoing(const Outgoing& value) { return value; }
Outgoing as_outgoing(std::span<const std::byte> bytes) { return Outgoing::of(bytes); }

}  // namespace

struct GroupPublisherCore::State {
  struct Member {
    PublisherCore claim;  // It fixes the key's type, and keeps the key from being dropped.
    TypeId type = 0;
    ValueRule rule{};
    Recycler recycler{};

    [[nodiscard]] bool admits(const Outgoing& value) const noexcept {
      return value.is_typed ||
             rule.admits({static_cast<const std::byte*>(value.source), value.size});
    }
  };

  State(std::shared_ptr<Context> attachment, std::size_t size, const PublisherOptions& chosen)
      : bus(std::move(attachment)), options(chosen), changes(*bus), path(*bus, size, chosen) {}

  Status fill(Member& member, Draft& draft, const Outgoing& value) const noexcept {
    if (!member.admits(value)) return Status::wrong_size;
    if (value.size > Version::kEmbeddedBytes) return fill_block(member, draft, value);
    alignas(64) std::array<std::byte, Version::kEmbeddedBytes> written{};
    value.write(value.source, {written.data(), value.size});
    draft.version.describe(bus->self(), member.type, value.size, Form::embedded);
    std::memcpy(draft.version.data.data(), written.data(), written.size());
    draft.bytes = std::as_bytes(std::span(draft.version.data)).first(value.size);
    return Status::done;
  }

  [[gnu::noinline]] Status fill_block(Member& member, Draft& draft,
                                      const Outgoing& value) const noexcept {
    Block block;
    const Status taken = allocate_value(*bus, &member.recycler, value.size, kAnyFiller, block);
    if (!taken.ok()) return taken;
    ValueHeader& header = *bus->cache.segment.at<ValueHeader>(block.ref());
    const std::span<std::byte> bytes(header.bytes(), value.size);
    std::atomic_thread_fence(kRelease);  // [overwrite] As in `ValueHeader::fill`.
    value.write(value.source, bytes);
    header.hash.store(options.eager_hash ? hash_of(bytes) : 0, kRelaxed);
    describe_bytes(*bus, draft, member.type, bytes, block);
    return Status::done;
  }

  /// Returns the first key's new number, or 0 if the values must go the long way.
  template <class Value>
  [[gnu::flatten]] Seq try_fast_path(std::span<const Value> values) noexcept {
    if (!path.is_worth_trying()) return 0;
    for (std::size_t place = 0; place < values.size(); ++place) {
      const Outgoing value = as_outgoing(values[place]);
      if (value.size > Version::kEmbeddedBytes || !members[place].admits(value)) [[unlikely]]
        return 0;
      value.write(value.source, path.room_for(place, value.size));
    }
    return path.publish();
  }

  /// One try, which keeps no block if it fails.
  template <class Value>
  [[gnu::noinline, gnu::flatten]] Status try_publish(std::span<const Value> values) noexcept {
    Status status = Status::done;
    const std::span<Change> all = changes.changes();
    for (std::size_t place = 0; status.ok() && place < all.size(); ++place) {
      const Outgoing value = as_outgoing(values[place]);
      status = fill(members[place], all[place].draft, value);
      if (!status.ok()) [[unlikely]]
        changes.blame({all[place].target.name, value.size, members[place].type});
    }
    if (status.ok()) status = changes.try_commit(options.defer_wakes);
    if (status.ok()) [[likely]] {
      path.learn(changes);
      return Status::done_at(all.front().seq);
    }
    for (Change& change : all) {
      if (change.draft.block) bus->cache.heap.free(std::exchange(change.draft.block, {}));
    }
    return status;
  }

  template <class Value>
  Seq publish(std::span<const Value> values) {
    if (values.size() != members.size()) {
      fail(Errc::invalid_argument, "a group of ", members.size(), " keys was given ", values.size(),
           " values");
    }
    if (const Seq seq = try_fast_path(values)) [[likely]]
      return seq;
    const Seq seq = retry(*bus, changes.attempt(), [&] { return try_publish(values); }).seq;
    if (const Status synced = changes.await_syncs(); !synced.ok()) throw_status(*bus, synced);
    return seq;
  }

  template <class Value>
  Result<Seq> publish_without_waiting(std::span<const Value> values) noexcept {
    if (values.size() != members.size()) return Errc::invalid_argument;
    if (const Seq seq = try_fast_path(values)) [[likely]]
      return seq;
    const Status status = try_publish(values);
    const Status synced = status.ok() ? changes.await_syncs() : status;
    return synced.ok() ? Result<Seq>(status.seq) : code_of(synced);
  }

  std::shared_ptr<Context> bus;
  PublisherOptions options;
  std::vector<Member> members;
  ChangeSet changes;
  GroupPath path;
};

GroupPublisherCore::GroupPublisherCore(const std::shared_ptr<Context>& bus,
                                       std::span<const GroupMember> members,
                                       const PublisherOptions& options) {
  Context& attached = usable(bus);
  validate_group(members, options);
  state_ = std::make_unique<State>(bus, members.size(), options);
  state_->members.reserve(members.size());
  for (const auto& [key, type] : members) {
    State::Member& member = state_->members.emplace_back(State::Member{{bus, key, type, options}});
    if (type != nullptr) {
      member.type = register_type(attached, key, *type);
      member.rule = ValueRule(type->schema);
    }
    Draft& draft = state_->changes.add(member.claim.key()).draft;
    draft.holds_claim = options.exclusive;
    draft.recycler = &member.recycler;
  }
}

GroupPublisherCore::GroupPublisherCore(GroupPublisherCore&&) noexcept = default;
GroupPublisherCore& GroupPublisherCore::operator=(GroupPublisherCore&&) noexcept = default;
GroupPublisherCore::~GroupPublisherCore() = default;

std::size_t GroupPublisherCore::size() const noexcept {
  return state_ ? state_->members.size() : 0;
}

Seq GroupPublisherCore::publish(std::span<const Outgoing> values) {
  return require(state_).publish(values);
}
Seq GroupPublisherCore::publish(std::span<const std::span<const std::byte>> values) {
  return require(state_).publish(values);
}

Result<Seq> GroupPublisherCore::try_publish(std::span<const Outgoing> values) noexcept {
  return state_ ? state_->publish_without_waiting(values) : code_of(Status::moved_from);
}
Result<Seq> GroupPublisherCore::try_publish(
    std::span<const std::span<const std::byte>> values) noexcept {
  return state_ ? state_->publish_without_waiting(values) : code_of(Status::moved_from);
}

}  // namespace latchbus::detail
