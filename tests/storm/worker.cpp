#include "storm/worker.hpp"

#include <poll.h>

#include <cmath>
#include <deque>
#include <random>

#include "storm/fuse.hpp"
#include "storm/mirror.hpp"
#include "support/scratch_bus.hpp"

namespace latchbus::test {
namespace {

using namespace std::chrono_literals;

/// A role ends after this many turns, so that closing is among the things that get killed.
constexpr int kTurns = 100;

class Roles {
 public:
  Roles(const BusOptions& options, Ledger& ledger, Ledger::Worker& own, std::mt19937_64& random)
      : ledger_(ledger),
        own_(own),
        random_(random),
        bus_(call([&] { return Bus::open(ScratchBus::kName, options); })) {}

  void play_one() {
    constexpr std::array kRoles{
        &Roles::put,       &Roles::put,       &Roles::publish,   &Roles::publish_exclusively,
        &Roles::press,     &Roles::count,     &Roles::churn,     &Roles::churn,
        &Roles::subscribe, &Roles::subscribe, &Roles::hold,      &Roles::read_history,
        &Roles::watch,     &Roles::follow,    &Roles::configure, &Roles::inspect,
        &Roles::filter};
    try {
      (this->*kRoles[below(kRoles.size())])();
    } catch (const Error& error) {
      // Others are stopped at random, in the middle of anything.
      if (error.code() != Errc::busy) throw;
    }
  }

 private:
  template <class Call>
  std::invoke_result_t<Call> call(Call&& into_bus, Activity activity = Activity::bus_call) {
    const struct Leave {
      Ledger::Worker& own;
      ~Leave() { own.activity.store(Activity::own_code, std::memory_order_release); }
    } leave{own_};
    own_.calls.store(own_.calls.load() + 1, std::memory_order_relaxed);
    own_.activity.store(activity, std::memory_order_release);
    return into_bus();
  }

  std::uint32_t below(std::size_t limit) { return static_cast<std::uint32_t>(random_() % limit); }
  bool one_in(std::size_t odds) { return below(odds) == 0; }
  std::uint32_t key_in(const Family& family) { return family.first + below(family.count); }
  static const std::string& name(std::uint32_t key) { return key_names()[key]; }

  /// In whole words: embedded, copied, held, and now and then a run of chunks.
  std::size_t any_size() {
    constexpr std::array<std::size_t, 8> kSizes{16, 24, 32, 40, 96, 104, 304, 1504};
    return one_in(400) ? 70 * kKiB : kSizes[below(kSizes.size())];
  }

  std::span<const std::byte> sealed(std::uint32_t key, std::uint64_t nonce) {
    const std::size_t size = any_size();
    if (buffer_.size() < size) buffer_.resize(size);
    seal(std::span(buffer_).first(size), key, nonce);
    return std::span(buffer_).first(size);
  }

  // Writers ---------------------------------------------------------------------------------------

  void put_to(std::uint32_t key) {
    const std::uint64_t nonce = random_();
    const std::span<const std::byte> bytes = sealed(key, nonce);
    const Ledger::Receipt before = ledger_.receipt(key);
    ledger_.record(key, before, call([&] { return bus_.put(name(key), bytes); }), nonce);
  }

  void put() {
    for (int turn = 0; turn < kTurns; ++turn) {
      put_to(key_in(std::array{kSteady, kSteady, kVersioned, kExpiring}[below(4)]));
    }
  }

  void publish_to(std::uint32_t key, const PublisherOptions& options) {
    Publisher<> publisher = call([&] { return bus_.publisher(name(key), options); });
    for (int turn = 0; turn < kTurns; ++turn) {
      const std::uint64_t nonce = random_();
      const Ledger::Receipt before = ledger_.receipt(key);
      if (one_in(8)) {
        const std::span<const std::byte> bytes = sealed(key, nonce);
        std::vector<std::byte> batch;
        for (auto count = 1 + below(8); count > 0; --count) {
          batch.insert(batch.end(), bytes.begin(), bytes.end());
        }
        const Seq last = call([&] { return publisher.publish_batch(batch, bytes.size()); });
        ledger_.record(key, before, last, nonce);
        continue;
      }
      if (one_in(2)) {
        const std::span<const std::byte> bytes = sealed(key, nonce);
        const Result<Seq> seq = call([&] { return publisher.try_publish(bytes); });
        if (seq) ledger_.record(key, before, *seq, nonce);
        continue;
      }
      Loan loan = call([&, size = any_size()] { return publisher.loan(size); });
      seal(loan.bytes(), key, nonce);
      if (one_in(8)) {
        call([&] { loan = {}; });
      } else {
        ledger_.record(key, before, call([&] { return publisher.publish(std::move(loan)); }),
                       nonce);
      }
    }
  }

  /// For long enough that the key's lock is biased to the publisher.
  void flood(std::uint32_t key) {
    Publisher<> publisher = call([&] { return bus_.publisher(name(key), {.exclusive = true}); });
    const std::uint64_t nonce = random_();
    const std::span<const std::byte> bytes = sealed(key, nonce);
    for (int turn = 0; turn < (bytes.size() <= kMaxCopiedBytes ? 4000 : 1); ++turn) {
      const Ledger::Receipt before = ledger_.receipt(key);
      ledger_.record(key, before, call([&] { return publisher.publish(bytes); }), nonce);
    }
  }

  void publish() { publish_to(key_in(one_in(2) ? kSteady : kVersioned), {}); }

  void publish_exclusively() {
    try {
      const std::uint32_t key = key_in(kExclusive);
      if (one_in(4)) return flood(key);
      publish_to(key, {.exclusive = true});
    } catch (const Error& error) {
      if (error.code() != Errc::exclusive) throw;
    }
  }

  void press() {
    try {
      publish_to(key_in(kPressed), {.backpressure = true, .backpressure_timeout = 20us});
    } catch (const Error& error) {
      if (error.code() != Errc::full) throw;
    }
  }

  /// Each value's nonce is one more than the last's, so it stays equal to the sequence number.
  void count() {
    const std::uint32_t key = kCounter.first;
    for (int turn = 0; turn < kTurns; ++turn) {
      const Ledger::Receipt before = ledger_.receipt(key);
      const Value last = read(key).value();
      const std::uint64_t nonce = ledger_.verify(last).nonce + 1;
      const std::span<const std::byte> bytes = sealed(key, nonce);
      if (const auto seq = call([&] { return bus_.put_if(name(key), bytes, last.seq()); })) {
        ledger_.record(key, before, *seq, nonce);
      }
    }
  }

  void churn() {
    for (int turn = 0; turn < kTurns; ++turn) {
      const std::uint32_t key = key_in(kChurning);
      put_to(key);
      const Ledger::Receipt before = ledger_.receipt(key);
      if (!one_in(8) && call([&] { return bus_.erase_if(name(key), before.seq); })) {
        ledger_.record(key, before, before.seq + 1, 0);
      }
    }
  }

  void configure() {
    for (int turn = 0; turn < 4; ++turn) {
      const std::string pattern = (one_in(4) ? kChurning : kVersioned).pattern();
      call([&, depth = 1 + below(6)] { bus_.configure(pattern, {.history = depth}); });
      put_to(key_in(kVersioned));
    }
  }

  // Readers ---------------------------------------------------------------------------------------

  std::optional<Value> read(std::uint32_t key) {
    const Ledger::Receipt before = ledger_.receipt(key);
    std::optional<Value> value = call([&] { return bus_.get(name(key)); });
    ledger_.verify_read(bus_, key, before, value);
    return value;
  }

  std::optional<Update> take_from(Subscriber& subscriber) {
    if (one_in(2)) return call([&] { return subscriber.try_next(); });
    std::optional<Update> update;
    call([&] { subscriber.poll([&](const UpdateView& view) { update = view.to_update(); }, 1); });
    return update;
  }

  void subscribe() {
    const SubscriberOptions options{.delivery = one_in(3) ? Delivery::latest : Delivery::every,
                                    .start = Start::current,
                                    .queue_depth = std::size_t{1} << below(7),
                                    .spin = 0us,
                                    .keys_only = one_in(4)};
    const Family family = std::array{kSteady, kSteady, kVersioned, kPressed, kChurning}[below(5)];
    std::optional subscriber = call([&] { return bus_.subscribe(family.pattern(), options); });
    pollfd descriptor{one_in(3) ? call([&] { return subscriber->fd(); }) : -1, POLLIN, 0};
    Mirror mirror(ledger_);
    for (int turn = 0; turn < kTurns; ++turn) {
      std::optional<Update> update = take_from(*subscriber);
      if (!update && !one_in(16)) {
        put_to(key_in(family));  // With few cores, no other writer may be running just now.
      } else if (!update && descriptor.fd >= 0) {
        const timespec moment{0, 50'000};
        call([&] { ppoll(&descriptor, 1, &moment, nullptr); }, Activity::waiting_for_update);
      } else if (!update) {
        update = call([&] { return subscriber->next(50us); }, Activity::waiting_for_update);
      }
      if (update) mirror.apply(*update, options.keys_only);
    }
    call([&] { subscriber.reset(); });
  }

  /// Publishes for the filters of others, and takes by one of its own.
  void filter() {
    constexpr std::uint64_t kNonces = 1000;
    const std::uint64_t limit = below(kNonces);
    const SubscriberOptions options{.queue_depth = std::size_t{1} << below(7),
                                    .where = "nonce < " + std::to_string(limit)};
    Subscriber subscriber = call([&] { return bus_.subscribe(kTyped.pattern(), options); });
    const std::uint32_t key = key_in(kTyped);
    Publisher<Seal> publisher = call([&] { return bus_.publisher<Seal>(name(key)); });
    std::map<std::string, Seq> last_seqs;
    for (int turn = 0; turn < kTurns; ++turn) {
      const Seal value{key, sizeof(Seal), below(kNonces)};
      const Ledger::Receipt before = ledger_.receipt(key);
      ledger_.record(key, before, call([&] { return publisher.publish(value); }), value.nonce);
      const std::optional<Update> update = one_in(2) ? take_from(subscriber) : std::nullopt;
      if (!update) continue;
      ledger_.require(ledger_.verify(*update).nonce < limit, update->key(), "got past a filter");
      const Seq last = std::exchange(last_seqs[std::string(update->key())], update->seq());
      ledger_.require(update->seq() > last, update->key(), "was delivered out of order");
    }
  }

  /// Values must stay as they were, however often their keys are written meanwhile.
  void hold() {
    std::deque<Value> held;
    for (int turn = 0; turn < kTurns; ++turn) {
      const std::uint32_t key = key_in(one_in(4) ? kChurning : kSteady);
      if (std::optional<Value> value = read(key)) held.push_back(*std::move(value));
      put_to(key);
      if (held.size() <= 16) continue;
      ledger_.verify(held.front());
      call([&] { held.pop_front(); });
    }
  }

  void read_history() {
    for (int turn = 0; turn < kTurns / 4; ++turn) {
      const std::uint32_t key = key_in(kVersioned);
      for (const Seq seq : call([&] { return bus_.history(name(key)); })) {
        const std::optional<Value> value = call([&] { return bus_.get(name(key), seq); });
        if (!value) continue;
        ledger_.verify(*value);
        ledger_.require(value->seq() == seq, name(key), "gave another version than was asked for");
      }
    }
  }

  /// A write of its own that has returned must show in the very next scan.
  void watch() {
    const std::vector keys(key_names().begin(), key_names().begin() + kChurning.first);
    WatchSet set = call([&] { return bus_.watch(keys, {.compare = Compare::sequences}); });
    for (int turn = 0; turn < kTurns; ++turn) {
      const std::uint32_t key = key_in(kSteady);
      put_to(key);
      const Seq written = ledger_.receipt(key).seq;
      call([&] { set.scan(); });
      ledger_.require(set.hash(key) >= written, name(key), "had a write that a scan missed");
    }
  }

  void follow() {
    Cursor cursor;
    for (int turn = 0; turn < kTurns / 4; ++turn) {
      const std::uint32_t key = key_in(kSteady);
      put_to(key);
      const Changes changes = call([&] { return bus_.changes_since(cursor, kSteady.pattern()); });
      cursor = changes.cursor;
      ledger_.require(std::ranges::count(changes.keys, name(key), &KeyHash::key) == 1, name(key),
                      "had a write that a cursor missed");
    }
  }

  /// The checker is a process like any other: it may die, and must raise no false alarm.
  void inspect() {
    if (one_in(4)) {
      const CheckReport report = call([&] { return bus_.check(); });
      if (!report.ok()) ledger_.require(false, "a worker's check found that", report.damage[0]);
    }
    call([&] { bus_.maintain(); });
    for (const Value& value : bus_.list(kVersioned.pattern())) ledger_.verify(value);
  }

  Ledger& ledger_;
  Ledger::Worker& own_;
  std::mt19937_64& random_;
  std::vector<std::byte> buffer_;
  Bus bus_;
};

/// From 10 µs to 2 ms, with each order of magnitude as likely as the next.
Duration any_span(std::mt19937_64& random) {
  return Duration(std::lround(1e4 * std::pow(200, std::uniform_real_distribution()(random))));
}

struct {
  const Fuse* fuse = nullptr;
  Duration span{};
} after_resuming;

}  // namespace

void live_and_die(BusOptions options, Ledger& ledger, Ledger::Worker& own, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const Fuse kill(SIGKILL);
  const Fuse stop(SIGSTOP);
  after_resuming = {&kill, any_span(random)};
  std::signal(SIGCONT, [](int) { after_resuming.fuse->light(Clock::now() + after_resuming.span); });

  const Fuse& first = random() % 3 == 0 ? stop : kill;
  const bool spare_the_opening = random() % 8 != 0;
  options.housekeeping_thread = random() % 8 == 0;
  try {
    if (!spare_the_opening) first.light(Clock::now() + any_span(random));
    Roles roles(options, ledger, own, random);
    if (spare_the_opening) first.light(Clock::now() + any_span(random));
    while (!ledger.has_fault()) roles.play_one();
  } catch (const std::exception& error) {
    ledger.require(false, "a worker threw:", error.what());
  }
}

}  // namespace latchbus::test
