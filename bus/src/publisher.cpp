#include <latchbus/publisher.hpp>
#include <latchbus/topic.hpp>

#include "key_template.hpp"
#include "messages.hpp"
#include "write.hpp"

namespace latchbus {
namespace detail {
namespace {

/// Up to here, hashing costs too little to leave to readers.
constexpr std::size_t kAlwaysHashedBytes = 256;
static_assert(kAlwaysHashedBytes >= kMaxCopiedBytes, "readers cannot hash what they do not hold");

/// A healthy writer has left the key long before this many looks.
constexpr int kLooksAtALockedKey = 64;

ValueHeader& header_of(std::span<std::byte> loaned) {
  return *(reinterpret_cast<ValueHeader*>(loaned.data()) - 1);
}

Block block_of(const Attachment& bus, std::span<std::byte> loaned) {
  return bus.store.heap.locate(bus.store.segment.ref_of(&header_of(loaned)));
}

template <class Step>
Result<Seq> without_waiting(Step&& step) noexcept {
  for (int looks = 1;; ++looks) {
    const Outcome outcome = step();
    if (outcome.ok()) [[likely]]
      return outcome.seq;
    const bool contended =
        outcome.status == Status::key_locked || outcome.status == Status::log_locked;
    if (!contended || looks == kLooksAtALockedKey) {
      return code_of(outcome);
    }
    relax_cpu();
  }
}

}  // namespace

struct PublisherCore::State {
  State(std::shared_ptr<Attachment> attachment, std::string_view key,
        const PublisherOptions& chosen)
      : bus(std::move(attachment)), name(key), target{name}, options(chosen) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (claimed && !bus->forked()) release_claim(*bus, claimed, options.exclusive);
  }

  void apply_options(Draft& draft) noexcept {
    draft.hint = &hint;
    draft.holds_claim = options.exclusive;
    draft.backpressure = options.backpressure;
    draft.skip_unchanged = options.skip_unchanged;
  }

  /// Checks a message's size, and points the target at its key.
  Status aim(std::span<const std::byte> message) noexcept {
    if (type != 0 && message.size() != type_bytes) [[unlikely]]
      return Status::wrong_size;
    return !keyed || aim_by_fields(message.data()) ? Status::done : Status::bad_key_field;
  }
  [[gnu::noinline]] bool aim_by_fields(const std::byte* message) noexcept {
    KeyName next;
    if (!keyed->key_template.fill(message, next)) return false;
    if (next.view() == target.name && target.key) return true;
    keyed->name.size = next.view().copy(keyed->name.bytes.data(), next.size);
    target = {keyed->name.view()};
    return true;
  }

  Outcome try_commit_loan(Loan& loan) noexcept {
    hint.begin_hand_off();
    if (const Status status = bus->usability(); status != Status::done) return status;
    if (loan.bus_ != bus) return Status::bad_loan;
    const std::span<std::byte> bytes = loan.bytes_;
    if (const Status status = aim(bytes); status != Status::done) return status;

    Draft draft;
    apply_options(draft);
    describe_bytes(*bus, draft, type, bytes, block_of(*bus, bytes));
    const bool needs_block = static_cast<bool>(draft.block);
    const bool hash_now = options.eager_hash || bytes.size() <= kAlwaysHashedBytes;
    if (needs_block) header_of(bytes).hash.store(hash_now ? hash_of(bytes) : 0, kRelaxed);

    const Outcome outcome = try_commit(*bus, target, draft);
    if (outcome.seq == 0) return outcome;
    if (needs_block && !draft.block) loan.bus_.reset();  // The block is the key's now.
    loan = {};
    return outcome;
  }

  Outcome try_lend(std::size_t size, Loan& loan) const noexcept {
    hint.begin_catching_up();
    Block block;
    const Outcome outcome = allocate_value(*bus, size, block);
    if (!outcome.ok()) return outcome;
    // [overwrite] Pairs with the fence in `Key::is_current`, as in `copy_into_draft`.
    std::atomic_thread_fence(kRelease);
    loan.bytes_ = {bus->store.segment.at<ValueHeader>(block.ref())->bytes(), size};
    loan.bus_ = bus;
    return outcome;
  }

  struct Keyed {
    KeyTemplate key_template;
    KeyName name;
  };

  std::shared_ptr<Attachment> bus;
  std::string name;
  Target target;
  PublisherOptions options;
  TypeId type = 0;
  std::size_t type_bytes = 0;
  Key claimed;
  LaneHint hint;
  std::unique_ptr<Keyed> keyed;
};

PublisherCore::PublisherCore(const std::shared_ptr<Attachment>& bus, std::string_view key,
                             const TypeInfo* type, const PublisherOptions& options) {
  Attachment& attached = usable(bus);
  validate_key(key);
  std::optional<KeyTemplate> key_template;
  if (type != nullptr && !type->schema.fields.empty()) key_template.emplace(key, type->schema);
  const bool keyed = key_template && key_template->has_fields();
  if (keyed && options.exclusive) {
    fail(Errc::invalid_argument, "key ", in_quotes(key),
         " stands for many keys, and a publisher can be exclusive on only one");
  }
  if (key_template && !keyed) key = key_template->literal();

  state_ = std::make_unique<State>(bus, key, options);
  State& state = *state_;
  if (type != nullptr) {
    state.type = register_type(attached, key, *type);
    state.type_bytes = type->schema.size * type->schema.count;
  }
  if (keyed) {
    state.keyed = std::make_unique<State::Keyed>(State::Keyed{*std::move(key_template), {}});
    return;
  }
  persevere(attached, {key, 0, state.type}, [&] {
    return on_key(attached, state.target, true, [&](Writer& writer, const Key& found) {
      return claim_key(attached, writer, found, state.type, options.exclusive);
    });
  });
  state.claimed = state.target.key;
}

PublisherCore::PublisherCore(PublisherCore&&) noexcept = default;
PublisherCore& PublisherCore::operator=(PublisherCore&&) noexcept = default;
PublisherCore::~PublisherCore() = default;

std::string_view PublisherCore::key() const noexcept {
  return state_ ? state_->name : std::string_view();
}

[[gnu::flatten]] Seq PublisherCore::publish(std::span<const std::byte> bytes) {
  State& state = require(state_);
  state.hint.begin_hand_off();
  if (const Status status = state.aim(bytes); status != Status::done) {
    throw_outcome(*state.bus, status, {state.name, bytes.size(), state.type});
  }
  CopiedDraft draft(*state.bus, state.type, bytes);
  state.apply_options(draft);
  const auto step = [&] { return draft.try_commit_to(state.target); };
  return persevere(*state.bus, {state.target.name, bytes.size(), state.type}, step,
                   state.options.backpressure_timeout)
      .seq;
}

[[gnu::flatten]] Result<Seq> PublisherCore::try_publish(std::span<const std::byte> bytes) noexcept {
  if (!state_) return code_of(Status::moved_from);
  State& state = *state_;
  state.hint.begin_hand_off();
  if (const Status status = state.aim(bytes); status != Status::done) return code_of(status);
  CopiedDraft draft(*state.bus, state.type, bytes);
  state.apply_options(draft);
  return without_waiting([&] { return draft.try_commit_to(state.target); });
}

Seq PublisherCore::publish(Loan& loan) {
  State& state = require(state_);
  const auto step = [&] { return state.try_commit_loan(loan); };
  return persevere(*state.bus, {state.name, loan.size(), state.type}, step,
                   state.options.backpressure_timeout)
      .seq;
}

Result<Seq> PublisherCore::try_publish(Loan& loan) noexcept {
  if (!state_) return code_of(Status::moved_from);
  return without_waiting([&] { return state_->try_commit_loan(loan); });
}

Loan PublisherCore::loan(std::size_t size) {
  const State& state = require(state_);
  Loan loan;
  persevere(*state.bus, {state.name, size}, [&] { return state.try_lend(size, loan); });
  return loan;
}

Result<Loan> PublisherCore::try_loan(std::size_t size) noexcept {
  if (!state_) return code_of(Status::moved_from);
  Loan loan;
  const Outcome outcome = state_->try_lend(size, loan);
  if (!outcome.ok()) return code_of(outcome);
  return loan;
}

}  // namespace detail

void Loan::shrink(std::size_t size) {
  if (size > bytes_.size()) {
    detail::fail(Errc::invalid_argument, "a loan of ", bytes_.size(), " bytes cannot shrink to ",
                 size);
  }
  bytes_ = bytes_.first(size);
}

bool Loan::writable() const noexcept { return bus_ && !bus_->forked(); }

void Loan::give_back() noexcept {
  if (bus_->forked() || !bus_->store.participants.is_self_active()) return;
  const detail::Block block = detail::block_of(*bus_, bytes_);
  bus_->store.heap.retire(block, detail::Role::idle);
  if (detail::Writer* const writer = bus_->writers.mine()) writer->recycler.remember(block);
}

}  // namespace latchbus
