#include <limits>

#include <latchbus/publisher.hpp>
#include <latchbus/topic.hpp>

#include "base/messages.hpp"
#include "data/value_rule.hpp"
#include "publish/logged_path.hpp"
#include "publish/struct_key.hpp"
#include "publish/write.hpp"

namespace latchbus {
namespace detail {
namespace {

/// How often a publisher under back-pressure looks at a full queue before it goes the long way.
constexpr int kLooksAtAFullQueue = 64;

ValueHeader& header_of(std::span<std::byte> loaned) {
  return *(reinterpret_cast<ValueHeader*>(loaned.data()) - 1);
}

Block block_of(const Context& bus, std::span<std::byte> loaned) {
  return bus.cache.heap.locate(bus.cache.segment.ref_of(&header_of(loaned)));
}

bool divides(std::span<const std::byte> messages, std::size_t size) {
  return size != 0 && messages.size() % size == 0;
}

template <class Step>
Result<Seq> without_waiting(Step&& step) noexcept {
  for (BriefRetry policy;;) {
    const Status status = step();
    if (status.ok()) [[likely]]
      return status.seq;
    if (!policy.allows_retry(status)) return code_of(status);
  }
}

}  // namespace

struct PublisherCore::State {
  State(std::shared_ptr<Context> attachment, std::string_view key, const PublisherOptions& chosen)
      : fast_path(*attachment, recycler, chosen),
        bus(std::move(attachment)),
        name(key),
        target{name},
        options(chosen),
        filler(new_id(bus->header())),
        logged_path(*bus, name, recycler, chosen, fast_path) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (bus->forked()) return;
    fast_path.give_up_bias();
    if (bus->cache.participants.is_self_active()) release_claim();
    if (options.defer_wakes) bus->channels.waker.pay_if_owing();
  }

  void release_claim() const noexcept {
    if (claimed || (keyed && claim)) {
      bus->cache.claims.release(claimed, claim);
    } else if (claim) {
      bus->cache.heap.free(claim);  // The key was refused.
    }
  }

  void apply_options(Draft& draft) noexcept {
    draft.recycler = &recycler;
    draft.observer = keyed ? nullptr : &logged_path;
    draft.defers_wakes = options.defer_wakes;
    draft.holds_claim = options.exclusive;
    draft.backpressure = options.backpressure;
    draft.skip_unchanged = options.skip_unchanged;
  }

  /// The rule is asked only for a type whose values vary in size, or about a wrong size.
  [[nodiscard]] bool fits(std::span<const std::byte> message) const noexcept {
    return type == 0 || message.size() == type_bytes || rule.admits(message);
  }

  /// Checks a message's size, and points the target at its key.
  Status::Code aim(std::span<const std::byte> message) noexcept {
    if (!fits(message)) [[unlikely]]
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

  // The short way. Each returns the last number that it published, and 0 leaves all for the long
  // way.

  [[nodiscard]] bool can_publish_fast(std::size_t size) const noexcept {
    return fast_path.begin() && (type == 0 || size == type_bytes);
  }

  [[gnu::noinline, gnu::flatten]] Seq publish_fast(std::span<const std::byte> bytes) noexcept {
    const std::size_t size = bytes.size();
    if (size > kMaxCopiedBytes || !fits(bytes)) return 0;
    switch (size_class(std::max<std::size_t>(size, 1))) {
      case kSizeStep:
        return publish_sized<kSizeStep>(bytes.data(), size);
      case 2 * kSizeStep:
        return publish_sized<2 * kSizeStep>(bytes.data(), size);
      case 3 * kSizeStep:
        return publish_sized<3 * kSizeStep>(bytes.data(), size);
      default:
        return publish_sized<kMaxCopiedBytes>(bytes.data(), size);
    }
  }

  template <std::size_t SizeClass, bool IsPadded = false>
  Seq publish_sized(const std::byte* bytes, std::size_t size) noexcept {
    const std::size_t least =
        SizeClass == kSizeStep ? 0 : std::min(SizeClass - kSizeStep, 3 * kSizeStep) + 1;
    if (size < least || size > SizeClass) __builtin_unreachable();
    return fast_path.publish_one<Version::form_for(SizeClass), IsPadded>(bytes, size);
  }

  /// Shortens the run to what it took.
  [[gnu::noinline, gnu::flatten]] Seq publish_fast(Run& run) noexcept {
    if (run.size > kMaxCopiedBytes || !can_publish_fast(run.size)) return 0;
    return run.size <= Version::kEmbeddedBytes ? fast_path.publish<Form::embedded>(run)
                                               : fast_path.publish<Form::copied>(run);
  }

  [[gnu::noinline, gnu::flatten]] Seq publish_fast(Loan& loan) noexcept {
    const std::span<std::byte> bytes = loan.bytes_;
    if (!fast_path.begin() || !fits(bytes) || loan.bus_ != bus ||
        bytes.size() <= Version::kEmbeddedBytes || options.eager_hash) {
      return 0;
    }
    const Run run{bytes.data(), bytes.size()};
    const Block block = block_of(*bus, bytes);
    const bool is_held = bytes.size() > kMaxCopiedBytes;
    const Seq seq = is_held ? fast_path.publish_loan<Form::held>(run, block)
                            : fast_path.publish_loan<Form::copied>(run, block);
    if (seq == 0) return 0;
    loan.bus_.reset();  // The block is the key's now.
    loan.bytes_ = {};
    if (is_held) recycler.prepare(bus->cache.segment, bus->cache.heap);
    return seq;
  }

  /// With no number in the status, it has done nothing.
  Status publish_short(std::span<const std::byte> bytes) noexcept {
    const Status logged = fits(bytes) ? logged_path.publish(type, bytes) : Status::unmet;
    return logged.seq != 0 ? logged : Status::done_at(publish_fast(bytes));
  }

  // The long way.

  [[gnu::noinline]] Seq publish(std::span<const std::byte> bytes) {
    for (int looks = 0; looks < kLooksAtAFullQueue && fast_path.let_queue_drain(); ++looks) {
      if (const Seq seq = publish_fast(bytes)) return seq;
    }
    fast_path.give_up_bias();
    if (const Status::Code code = aim(bytes); code != Status::done) {
      throw_status(*bus, code, {name, bytes.size(), type});
    }
    CopiedDraft draft(*bus, type, bytes);
    apply_options(draft);
    const auto step = [&] { return draft.try_commit_to(target); };
    return retry(*bus, {target.name, bytes.size(), type}, step, options.backpressure_timeout).seq;
  }

  [[gnu::noinline]] Result<Seq> try_publish(std::span<const std::byte> bytes) noexcept {
    fast_path.give_up_bias();
    if (const Status::Code code = aim(bytes); code != Status::done) return code_of(code);
    CopiedDraft draft(*bus, type, bytes);
    apply_options(draft);
    return without_waiting([&] { return draft.try_commit_to(target); });
  }

  [[gnu::noinline]] Status try_commit_loan(Loan& loan) noexcept {
    fast_path.give_up_bias();
    if (const Status::Code code = bus->usability(); code != Status::done) return code;
    if (loan.bus_ != bus) return Status::bad_loan;
    const std::span<std::byte> bytes = loan.bytes_;
    if (const Status::Code code = aim(bytes); code != Status::done) return code;

    Draft draft;
    apply_options(draft);
    describe_bytes(*bus, draft, type, bytes, block_of(*bus, bytes));
    const bool needs_block = static_cast<bool>(draft.block);
    if (needs_block) header_of(bytes).hash.store(options.eager_hash ? hash_of(bytes) : 0, kRelaxed);

    const Status status = try_commit(*bus, target, draft);
    if (status.seq == 0) return status;
    if (needs_block && !draft.block) loan.bus_.reset();  // The block is the key's now.
    loan = {};
    return status;
  }

  Status try_lend(std::size_t size, Loan& loan) noexcept {
    Block block;
    const Status status = allocate_value(*bus, &recycler, size, filler, block);
    if (!status.ok()) return status;
    // [overwrite] Pairs with the fence in `Key::is_current`, as in `ValueHeader::fill`.
    std::atomic_thread_fence(kRelease);
    loan.bytes_ = {bus->cache.segment.at<ValueHeader>(block.ref())->bytes(), size};
    loan.bus_ = bus;
    return status;
  }

  [[gnu::noinline]] void lend(std::size_t size, Loan& loan) {
    retry(*bus, {name, size}, [&] { return try_lend(size, loan); });
  }

  struct Keyed {
    StructKey key_template;
    KeyName name;
  };

  FastPath fast_path;  // First, so that its address is the state's, and takes no second register.
  std::shared_ptr<Context> bus;
  std::string name;
  Target target;
  PublisherOptions options;
  TypeId type = 0;
  std::size_t type_bytes = std::numeric_limits<std::size_t>::max();  // If it has a fixed size.
  ValueRule rule;
  Key claimed;
  Block claim;  // None if it is exclusive.
  std::unique_ptr<Keyed> keyed;
  std::shared_ptr<BackgroundThread> wake_thread;
  Filler filler;  // Of its loans.
  Recycler recycler;
  LoggedPath logged_path;
};

PublisherCore::PublisherCore(const std::shared_ptr<Context>& bus, std::string_view key,
                             const TypeInfo* type, const PublisherOptions& options) {
  Context& attached = usable(bus);
  validate_key(key);
  std::optional<StructKey> key_template;
  if ((type != nullptr && !type->schema.fields.empty()) || seems_to_name_a_field(key)) {
    key_template.emplace(key,
                         type != nullptr ? type->schema : Schema{"plain bytes", {}, 0, 0, 0, {}});
  }
  const bool keyed = key_template && key_template->has_fields();
  if (keyed && options.exclusive) {
    fail(Errc::invalid_argument, "key ", in_quotes(key),
         " stands for many keys, and a publisher can be exclusive on only one");
  }
  if (key_template && !keyed) key = key_template->literal();

  state_ = std::make_unique<State>(bus, key, options);
  State& state = *state_;
  if (options.defer_wakes) state.wake_thread = attached.maintenance.share_wake_thread();
  if (type != nullptr) {
    state.type = register_type(attached, key, *type);
    if (has_fixed_size(type->schema)) state.type_bytes = type->schema.size * type->schema.count;
    state.rule = ValueRule(type->schema);
  }
  if (keyed) {
    state.keyed = std::make_unique<State::Keyed>(State::Keyed{*std::move(key_template), {}});
    retry(attached, {key}, [&]() -> Status {
      state.claim = attached.cache.claims.add_template(key, state.type);
      return state.claim ? Status::done : Status::no_room;
    });
    return;
  }
  retry(attached, {key, 0, state.type}, [&] {
    return on_key(attached, state.target, true, [&](Writer& writer, const Key& found) -> Status {
      if (!options.exclusive && !state.claim) state.claim = attached.cache.heap.allocate(1);
      if (!options.exclusive && !state.claim) return Status::no_room;
      return claim_key(attached, writer, found, state.type, state.claim);
    });
  });
  state.claimed = state.target.key;
  // A barrier interrupts the writer, which a real-time loop must be spared.
  if (options.exclusive && !attached.locks_memory() && Biases::enable_in_this_process())
    state.fast_path.allow_bias();
}

PublisherCore::PublisherCore(PublisherCore&&) noexcept = default;
PublisherCore& PublisherCore::operator=(PublisherCore&&) noexcept = default;
PublisherCore::~PublisherCore() = default;

std::string_view PublisherCore::key() const noexcept {
  return state_ ? state_->name : std::string_view();
}

template <std::size_t SizeClass>
[[gnu::flatten]] Seq PublisherCore::publish_fast(const std::byte* value,
                                                 std::size_t size) noexcept {
  static_assert(kSizeStep == Version::kEmbeddedBytes);
  constexpr bool kIsPadded = SizeClass == kSizeStep;
  if (!state_) [[unlikely]]
    return 0;
  return state_->publish_sized<SizeClass, kIsPadded>(value, size);
}
template Seq PublisherCore::publish_fast<32>(const std::byte*, std::size_t) noexcept;
template Seq PublisherCore::publish_fast<64>(const std::byte*, std::size_t) noexcept;
template Seq PublisherCore::publish_fast<96>(const std::byte*, std::size_t) noexcept;
template Seq PublisherCore::publish_fast<kMaxCopiedBytes>(const std::byte*, std::size_t) noexcept;

std::size_t PublisherCore::subscriber_count() const {
  const State& state = require(state_);
  const SubscriberTable& subscribers = usable(state.bus).channels.subscribers;
  for (const Key& key = state.target.key; key && key.exists();) {
    const Ref ref = key.cell().fan_out.load();
    if (!key.exists()) break;
    const FanOutView fan_out(key.segment(), ref);
    const auto count =
        std::ranges::count_if(fan_out.members(), [&](const std::atomic<Member>& member) {
          return subscribers.listening(member.load(kRelaxed)) != nullptr;
        });
    if (fan_out.is_current(key)) return static_cast<std::size_t>(count);
  }
  return 0;
}

Seq PublisherCore::publish(std::span<const std::byte> bytes) {
  State& state = require(state_);
  const Status status = state.publish_short(bytes);
  if (status.seq == 0) return state.publish(bytes);
  if (!status.ok()) throw_status(*state.bus, status, {state.name, bytes.size(), state.type});
  return status.seq;
}

Result<Seq> PublisherCore::try_publish(std::span<const std::byte> bytes) noexcept {
  if (!state_) return code_of(Status::moved_from);
  const Status status = state_->publish_short(bytes);
  if (status.seq == 0) return state_->try_publish(bytes);
  return status.ok() ? Result<Seq>(status.seq) : code_of(status);
}

Seq PublisherCore::publish_batch(std::span<const std::byte> messages, std::size_t size) {
  State& state = require(state_);
  if (!divides(messages, size)) {
    fail(Errc::invalid_argument, "a batch of ", messages.size(), " bytes for ",
         in_quotes(state.name), " cannot be divided into messages of ", size);
  }
  Seq last = 0;
  while (!messages.empty()) {
    Run run{messages.data(), size, messages.size() / size};
    const Seq seq = state.publish_fast(run);
    last = seq != 0 ? seq : publish(messages.first(size));
    messages = messages.subspan(seq != 0 ? run.count * size : size);
  }
  return last;
}

Result<std::size_t> PublisherCore::try_publish_batch(std::span<const std::byte> messages,
                                                     std::size_t size) noexcept {
  if (!state_ || !divides(messages, size)) return Errc::invalid_argument;
  std::size_t done = 0;
  while (done * size != messages.size()) {
    const std::span<const std::byte> rest = messages.subspan(done * size);
    if (Run run{rest.data(), size, rest.size() / size}; state_->publish_fast(run) != 0) {
      done += run.count;
    } else if (const Result<Seq> one = try_publish(rest.first(size))) {
      ++done;
    } else {
      return done != 0 ? Result<std::size_t>(done) : one.error();
    }
  }
  return done;
}

Seq PublisherCore::publish(Loan& loan) {
  State& state = require(state_);
  if (const Seq seq = state.publish_fast(loan)) [[likely]]
    return seq;
  const auto step = [&] { return state.try_commit_loan(loan); };
  return retry(*state.bus, {state.name, loan.size(), state.type}, step,
               state.options.backpressure_timeout)
      .seq;
}

bool PublisherCore::erase() {
  State& state = require(state_);
  if (state.keyed) {
    fail(Errc::invalid_argument, "key ", in_quotes(state.name),
         " stands for many keys, so erase one by its name");
  }
  Context& bus = usable(state.bus);
  state.fast_path.give_up_bias();
  Draft draft;
  draft.version.writer = bus.self();
  state.apply_options(draft);
  draft.observer = nullptr;  // The fast path learns only from a publish.
  const auto step = [&] { return try_commit(bus, state.target, draft); };
  return retry(bus, {state.name}, step, state.options.backpressure_timeout).ok();
}

Result<Seq> PublisherCore::try_publish(Loan& loan) noexcept {
  if (!state_) return code_of(Status::moved_from);
  if (const Seq seq = state_->publish_fast(loan)) [[likely]]
    return seq;
  return without_waiting([&] { return state_->try_commit_loan(loan); });
}

[[gnu::flatten]] Loan PublisherCore::loan(std::size_t size) {
  State& state = require(state_);
  Loan loan;
  if (!state.try_lend(size, loan).ok()) [[unlikely]]
    state.lend(size, loan);
  return loan;
}

[[gnu::flatten]] Result<Loan> PublisherCore::try_loan(std::size_t size) noexcept {
  if (!state_) return code_of(Status::moved_from);
  Loan loan;
  const Status status = state_->try_lend(size, loan);
  if (!status.ok()) return code_of(status);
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
  if (bus_->forked() || !bus_->cache.participants.is_self_active()) return;
  bus_->cache.heap.free(detail::block_of(*bus_, bytes_));
}

}  // namespace latchbus
