#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include <latchbus/detail/variable_size.hpp>
#include <latchbus/topic.hpp>
#include <latchbus/transaction.hpp>

#include "base/messages.hpp"
#include "publish/transaction_commit.hpp"

namespace latchbus {

struct Transaction::State {
  enum class Action : std::uint8_t { none, put, erase };

  /// A value's bytes, aligned for any type. A small one takes no allocation.
  class Bytes {
   public:
    explicit Bytes(std::size_t size) : size_(size) {
      if (size > small_.size()) large_.emplace(size);
    }
    [[nodiscard]] std::span<std::byte> bytes() noexcept {
      return large_ ? large_->bytes() : std::span(small_).first(size_);
    }

   private:
    alignas(64) std::array<std::byte, 64> small_{};
    std::size_t size_;
    std::optional<detail::OwnedBytes> large_;
  };

  /// All that has been asked for one key.
  struct Entry {
    std::string name;
    detail::NameTag tag;
    std::optional<Seq> expected{};
    Action action = Action::none;
    detail::TypeId type = 0;
    Bytes copy{0};
    Loan loan{};  // In place of `copy`.
    Seq seq = 0;
  };

  explicit State(std::shared_ptr<detail::Context> attachment)
      : bus(std::move(attachment)), changes(*bus), filler(detail::new_id(bus->header())) {}

  static auto find(auto& among, std::string_view key) {
    const detail::NameTag tag = detail::tag_of_name(key);
    return std::ranges::find_if(
        among, [&](const Entry& entry) { return entry.tag == tag && entry.name == key; });
  }

  std::vector<Entry>::iterator entry_for(std::string_view key) {
    validate_key(key);
    if (const auto found = find(entries, key); found != entries.end()) return found;
    if (entries.size() == kMaxTransactionKeys) {
      detail::fail(Errc::limit, "a transaction takes at most ", kMaxTransactionKeys, " keys, and ",
                   detail::in_quotes(key), " would be one more. Commit them in several");
    }
    return entries.insert(entries.end(), Entry{std::string(key), detail::tag_of_name(key)});
  }

  /// Moves the key to the end, so that subscribers get the changes in the order that they were
  /// made.
  Entry& rewrite(std::string_view key, Action action, detail::TypeId type) {
    const auto found = entry_for(key);
    std::rotate(found, found + 1, entries.end());
    Entry& entry = entries.back();
    entry.action = action;
    entry.type = type;
    entry.loan = {};
    return entry;
  }

  [[nodiscard]] detail::TypeId admit(std::string_view key, const detail::TypeInfo* type,
                                     std::span<const std::byte> bytes) const {
    detail::Context& attached = detail::usable(bus);
    if (type == nullptr) return 0;
    const detail::TypeId id = register_type(attached, key, *type);
    if (!fits(type->schema, bytes))
      throw_status(attached, detail::Status::wrong_size, {key, bytes.size(), id});
    return id;
  }

  /// Gives each change its value, in a block if it needs one and has none yet.
  detail::Status fill_drafts() noexcept {
    for (std::size_t place = 0; place < entries.size(); ++place) {
      Entry& entry = entries[place];
      const std::span<const std::byte> bytes = entry.copy.bytes();
      detail::Draft& draft = changes.changes()[place].draft;
      if (entry.action != Action::put || draft.version.present()) continue;
      if (entry.loan) {
        describe_loan(draft, entry);
      } else if (bytes.size() <= detail::Version::kEmbeddedBytes) {
        describe_bytes(*bus, draft, entry.type, bytes, {});
      } else if (const detail::Status copied = copy_into_draft(*bus, draft, entry.type, bytes);
                 !copied.ok()) {
        changes.blame({entry.name, bytes.size(), entry.type});
        return copied;
      }
    }
    return detail::Status::done;
  }

  void describe_loan(detail::Draft& draft, const Entry& entry) const noexcept {
    auto* const header = reinterpret_cast<detail::ValueHeader*>(entry.loan.bytes().data()) - 1;
    header->hash.store(0, detail::kRelaxed);
    describe_bytes(*bus, draft, entry.type, entry.loan.bytes(),
                   bus->cache.heap.locate(bus->cache.segment.ref_of(header)));
  }

  /// After the last try, however it ended: frees the copies that no key took, and lets go of the
  /// loans that one did.
  void settle() noexcept {
    for (std::size_t place = 0; place < changes.changes().size(); ++place) {
      Entry& entry = entries[place];
      const detail::Change& change = changes.changes()[place];
      if (change.draft.block && !entry.loan) bus->cache.heap.free(change.draft.block);
      if (!change.draft.block && change.draft.version.block() != 0)
        detail::LoanAccess::forget(entry.loan);
      entry.seq = change.seq;
    }
    changes.clear();
  }

  std::shared_ptr<detail::Context> bus;
  std::vector<Entry> entries;
  std::vector<Entry> committed;
  bool is_contradictory = false;  // It expects two numbers of one key.
  detail::ChangeSet changes;
  detail::Filler filler;
};

Transaction::Transaction(const std::shared_ptr<detail::Context>& bus) {
  detail::usable(bus);
  state_ = std::make_unique<State>(bus);
}
Transaction::Transaction(Transaction&&) noexcept = default;
Transaction& Transaction::operator=(Transaction&&) noexcept = default;
Transaction::~Transaction() = default;

Transaction& Transaction::expect(std::string_view key, Seq seq) {
  State& state = detail::require(state_);
  if (std::exchange(state.entry_for(key)->expected, seq).value_or(seq) != seq)
    state.is_contradictory = true;
  return *this;
}

Transaction& Transaction::put_as(std::string_view key, const Schema& schema,
                                 std::span<const std::byte> bytes) {
  validate_schema(schema);
  const detail::TypeInfo type(schema);
  return put_value(key, &type, detail::Outgoing::of(bytes));
}

Transaction& Transaction::put_as(std::string_view key, const Schema& schema, Loan&& loan) {
  validate_schema(schema);
  const detail::TypeInfo type(schema);
  return put_loan(key, &type, loan);
}

Transaction& Transaction::put_value(std::string_view key, const detail::TypeInfo* type,
                                    const detail::Outgoing& value) {
  State& state = detail::require(state_);
  if (value.size > kMaxValueBytes)
    throw_status(detail::usable(state.bus), detail::Status::too_large, {key, value.size});
  State::Bytes copy(value.size);
  value.write(value.source, copy.bytes());
  const detail::TypeId id = state.admit(key, type, copy.bytes());
  state.rewrite(key, State::Action::put, id).copy = std::move(copy);
  return *this;
}

Transaction& Transaction::put_loan(std::string_view key, const detail::TypeInfo* type, Loan& loan) {
  State& state = detail::require(state_);
  if (detail::LoanAccess::bus_of(loan) != state.bus.get())
    throw_status(*state.bus, detail::Status::bad_loan, {key});
  const detail::TypeId id = state.admit(key, type, loan.bytes());
  state.rewrite(key, State::Action::put, id).loan = std::move(loan);
  return *this;
}

Loan Transaction::loan(std::size_t size) {
  State& state = detail::require(state_);
  detail::Block block;
  retry(*state.bus, {"a transaction's loan", size},
        [&] { return allocate_value(*state.bus, nullptr, size, state.filler, block); });
  // [overwrite] Pairs with the fence in `Key::is_current`, as in `ValueHeader::fill`.
  std::atomic_thread_fence(detail::kRelease);
  return detail::LoanAccess::make(
      state.bus, {state.bus->cache.segment.at<detail::ValueHeader>(block.ref())->bytes(), size});
}

Transaction& Transaction::erase(std::string_view key) {
  detail::require(state_).rewrite(key, State::Action::erase, 0);
  return *this;
}

bool Transaction::commit() {
  State& state = detail::require(state_);
  detail::Context& bus = detail::usable(state.bus);
  detail::Status status = detail::Status::unmet;
  state.committed.clear();
  {
    const struct Settle {
      State& state;
      ~Settle() { state.settle(); }
    } settle{state};
    for (const State::Entry& entry : state.entries) {
      detail::Change& change = state.changes.add(entry.name);
      change.writes = entry.action != State::Action::none;
      change.draft.version.writer = bus.self();
      change.draft.expected = entry.expected;
    }
    if (!state.is_contradictory) {
      status = retry(bus, state.changes.attempt(), [&] {
        const detail::Status filled = state.fill_drafts();
        return filled.ok() ? state.changes.try_commit(false) : filled;
      });
    }
  }
  if (status.ok()) state.committed.swap(state.entries);
  for (State::Entry& entry : state.committed) {  // Only their numbers are kept.
    entry.copy = State::Bytes(0);
    entry.loan = {};
  }
  clear();
  if (!status.ok()) return false;
  if (const detail::Status synced = state.changes.await_syncs(); !synced.ok())
    throw_status(bus, synced);
  return true;
}

Seq Transaction::seq(std::string_view key) const {
  const State& state = detail::require(state_);
  const auto found = State::find(state.committed, key);
  return found != state.committed.end() ? found->seq : 0;
}

std::size_t Transaction::size() const noexcept { return state_ ? state_->entries.size() : 0; }

void Transaction::clear() noexcept {
  if (!state_) return;
  state_->entries.clear();
  state_->is_contradictory = false;
}

}  // namespace latchbus
