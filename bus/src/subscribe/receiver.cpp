#include "subscribe/receiver.hpp"

#include <latchbus/topic.hpp>

#include "base/messages.hpp"
#include "subscribe/selector.hpp"

namespace latchbus::detail {
namespace {

// A subscriber that has caught up with a flood would take each line from the writer as soon as it
// was written, and slow both. So its next look waits a moment.
constexpr std::uint32_t kFloodMessages = 4;
constexpr std::uint64_t kFloodGapNs = 400;  // And 1 ns a byte, for the time that lines take.
constexpr std::uint64_t kHoldBackNs = 6000;
constexpr std::uint32_t kLeastDepthToHoldBack = 1024;

/// Taking a large value needs lines that its writer used last, whose misses should overlap. A
/// tensor's first line is its shape, so there are two of the value's own.
void prefetch_value(const Cache& cache, const Frame& frame) noexcept {
  const auto block = static_cast<Ref>(frame.words()[0]);
  ValueHeader* const header = cache.segment.at<ValueHeader>(block);
  prefetch_for_reading(header);
  prefetch_for_reading(header->bytes());
  prefetch_for_reading(header->bytes() + 64);
  cache.hazards.prefetch(block);
}

}  // namespace

Receiver::Receiver(const std::shared_ptr<Context>& bus, std::span<const std::string> patterns,
                   const SubscriberOptions& options)
    : subscription_(bus, options),
      header_(bus->header()),
      inbox_(bus->channels, subscription_.number()),
      takes_bytes_(!options.keys_only || !options.where.empty()),
      selector_(options.where.empty() ? nullptr : std::make_unique<Selector>(subscription_)),
      waiter_(*this, subscription_, options.spin) {
  add(patterns);
  if (selector_) selector_->start();
}

Receiver::~Receiver() = default;

void Receiver::leave_fast_path() {
  if (is_polling_) {
    fail(Errc::invalid_argument,
         "a handler of poll cannot take from its own subscriber, or change it. ",
         "Do that once poll has returned");
  }
  is_plain_ = false;
  run_.count_ = 0;
  run_shape_ = 0;
  recent_.number = 0;  // It may pass to a new key, whose first update goes the careful way.
}

void Receiver::update_fast_path() noexcept {
  const SubscriberOptions& options = subscription_.options();
  is_plain_ = !selector_ && !liveliness_ && !options.keys_only &&
              options.delivery == Delivery::every && options.kinds.contains(Kind::updated) &&
              has_only_frames() && !is_in_transaction_ && !has_kept_;
}

void Receiver::add(std::span<const std::string> patterns) {
  const bool has_joined = !subscription_.patterns().empty();
  if (has_joined) subscription_.require_open();
  if (patterns.empty()) fail(Errc::invalid_argument, "a subscriber needs at least one pattern");
  for (const std::string& pattern : patterns) validate_pattern(pattern);
  leave_fast_path();
  if (selector_) selector_->check_patterns(patterns);
  if (liveliness_ && has_joined) liveliness_->read_events();
  subscription_.add(patterns, snapshot_);
  if (liveliness_) liveliness_->adopt_keys();
  horizon_ns_ = now_ns();
  waiter_.signal_if_ready();
}

FilterId Receiver::add_filter(std::string_view text) {
  subscription_.require_open();
  const Filter filter(text);
  leave_fast_path();
  if (!selector_) selector_ = std::make_unique<Selector>(subscription_);
  takes_bytes_ = true;
  return selector_->add(filter);
}

bool Receiver::remove_filter(FilterId id) {
  subscription_.require_open();
  return selector_ && selector_->remove(id);
}

void Receiver::repeat_report() noexcept {
  if (selector_) selector_->repeat_report();
}

void Receiver::restart() {
  leave_fast_path();
  subscription_.bus().require_usable();
  subscription_.restart(snapshot_);
  inbox_.reset();
  recovery_ = {};
  awaited_ = {};
  horizon_ns_ = now_ns();
  // The snapshot gives a version's key again, but nothing would repeat a report.
  if (has_kept_ && kept_.kind() != Kind::stale && kept_.kind() != Kind::writer_lost) {
    has_kept_ = false;
    subscription_.progress().body().missed.fetch_add(1, kRelaxed);
    kept_ = {};
  }
  if (liveliness_) liveliness_->restart();
  if (selector_) selector_->start();
  waiter_.signal_if_ready();
}

bool Receiver::caught_up() {
  subscription_.require_open();
  return !has_snapshot_left() && !(has_kept_ && kept_is_initial_);
}

std::uint64_t Receiver::missed() const {
  if (subscription_.bus().forked()) subscription_.bus().require_usable();
  return subscription_.progress().body().missed.load(kRelaxed);
}

bool Receiver::is_successor(KeyNumber number, Seq seq) noexcept {
  // A state with any flag is far from every number.
  if (recent_.number == number) [[likely]]
    return recent_.state->load(kRelaxed) + 1 == seq;
  const Progress progress = subscription_.progress().find(number);
  return progress && progress.state().load(kRelaxed) + 1 == seq && recall(progress);
}

bool Receiver::recall(const Progress& progress) noexcept {
  recent_.number = 0;
  const Key key(subscription_.bus().cache.segment, progress.number(), 0);
  // The key stays for as long as we are open and have not passed its erase. So there is no need to
  // look at its lock, whose line the writer is using.
  const NamePlace place = key.name_place();
  if (place.size > recent_.name.size() || !subscription_.is_open()) return false;
  load_words(recent_.name.data(), place.bytes, place.size);
  if (!subscription_.is_open()) return false;
  recent_.number = progress.number();
  recent_.state = &progress.state();
  recent_.name_size = place.size;
  return true;
}

[[gnu::noinline]] Receiver::Found Receiver::start_run(Position& position) noexcept {
  const Frame& frame = inbox_.frame_at(position);
  const Frame::Shape shape = frame.shape;
  const Seq seq = frame.seq() + position.index;
  const bool is_large = shape.plain_kind() == Frame::kReference;
  if (is_large) prefetch_value(subscription_.bus().cache, frame);
  run_shape_ = 0;  // The last run's key may not stay the recent one.
  if ((!is_large && shape.plain_kind() != Frame::kValues) || !is_successor(shape.key, seq)) {
    return Found::unclear;
  }
  source_ = &position;
  if (is_large) return inbox_.is_pushed_out(position) ? Found::unclear : Found::large_value;

  const bool is_batch = shape.count != 1;
  UpdateView& view = run_.first_;
  view.key_ = {recent_.name.data(), recent_.name_size};
  view.size_ = shape.size;
  view.seq_ = seq;
  view.type_ = subscription_.bus().cache.types.tag(frame.type());
  view.stamp_offset_ = position.index - kNsBeforeBoot;
  view.update_ = nullptr;
  run_.stride_ = is_batch ? shape.size : shape.frame_bytes();
  run_.stamp_stride_ = is_batch ? 0 : run_.stride_ / sizeof frame.time_ns;
  run_.stamp_step_ = is_batch ? 1 : 0;
  run_shape_ = is_batch ? 0 : shape.bits();
  run_type_ = frame.type();
  return Found::run;
}

std::size_t Receiver::length_of_run(const Position& position, const Frame& first,
                                    std::size_t most) noexcept {
  run_.is_last_ = false;
  if (run_shape_ == 0) [[unlikely]]
    return std::min<std::size_t>(first.shape.count - position.index, most);
  if (most == 1) return 1;

  const std::size_t stride = run_.stride_ / sizeof(Frame);
  const std::uint64_t taken = position.taken.load(kRelaxed);
  const std::uint64_t id = position.channel_id;
  const std::uint64_t shape = run_shape_;
  const std::uint64_t seq_and_type = first.seq_and_type;
  std::size_t count = 1;
  for (const Frame* next = &first + stride; count < most; ++count, next += stride) {
    if (next->mark.load(kAcquire) != (id ^ (taken + count))) {  // [ready]
      run_.is_last_ = true;
      break;
    }
    if (next->shape.bits() != shape || next->seq_and_type != seq_and_type + Frame::pack(count, 0))
      break;
  }
  return count;
}

[[gnu::noinline]] void Receiver::stop_before_others() noexcept {
  const std::uint64_t others = inbox_.time_of_others(*source_);
  const UpdateView& view = run_.first_;
  const auto time_of = [&](std::size_t index) {
    return view.stamp_[index * run_.stamp_stride_] + source_->index + index * run_.stamp_step_;
  };
  // The first was the earliest when it was seen, so nothing that must precede it is left.
  while (run_.count_ > 1 && time_of(run_.count_ - 1) >= others) --run_.count_;
  run_.is_last_ = run_.is_last_ && others == Inbox::kNever;
}

void Receiver::end_streak() noexcept {
  const std::uint32_t count = std::exchange(streak_, 0);
  if (count >= kFloodMessages) [[unlikely]]
    plan_to_hold_back(count);
}

[[gnu::noinline]] void Receiver::plan_to_hold_back(std::uint32_t streak) noexcept {
  if (subscription_.slot().depth.load(kRelaxed) < kLeastDepthToHoldBack) return;
  const std::uint64_t now = now_ns();
  if (now - streak_start_ns_ < (streak - 1) * (kFloodGapNs + run_.stride_))
    hold_back_until_ns_ = now + kHoldBackNs;
}

[[gnu::noinline]] void Receiver::hold_back() noexcept {
  while (now_ns() < hold_back_until_ns_) relax_cpu();
  hold_back_until_ns_ = 0;
}

[[gnu::always_inline]] inline Receiver::Found Receiver::find_run(std::size_t most) noexcept {
  run_.count_ = 0;
  if (!is_plain_ || !is_usable()) [[unlikely]]
    return Found::unclear;
  if (hold_back_until_ns_ != 0) [[unlikely]]
    hold_back();
  Position* const position = inbox_.earliest();
  if (inbox_.has_lost()) [[unlikely]]
    return Found::unclear;
  if (position == nullptr) {
    end_streak();
    return Found::nothing;
  }
  const Frame& frame = inbox_.frame_at(*position);
  UpdateView& view = run_.first_;
  const std::byte* bytes = frame.payload();
  // What is known of the last run mostly holds for this one. But its key may have moved, and left
  // its number to another, whose state then has a flag.
  if (frame.shape.bits() != run_shape_ || frame.seq_and_type != Frame::pack(view.seq_, run_type_) ||
      recent_.state->load(kRelaxed) + 1 != view.seq_) [[unlikely]] {
    if (const Found found = start_run(*position); found != Found::run) return found;
    bytes += position->index * view.size_;
  }
  view.bytes_ = bytes;
  view.stamp_ = &frame.time_ns;
  view.writer_ = static_cast<WriterId>(position->author);
  view.suspended_ = header_.suspended.get();
  source_ = position;
  run_.count_ = length_of_run(*position, frame, most);
  if (!inbox_.has_one_source()) [[unlikely]]
    stop_before_others();

  if (streak_ == 0) streak_start_ns_ = frame.time_ns;
  streak_ += static_cast<std::uint32_t>(run_.count_);
  if (run_.is_last_) end_streak();
  return Found::run;
}

bool Receiver::take_from_new_run(Update& into) {
  const Found found = find_run(kLongestRun);
  if (found == Found::nothing) return false;
  if (found != Found::run)
    return (found == Found::large_value && take_large_value(into)) || take_carefully(into);
  take_from_run(into);
  return true;
}

[[gnu::noinline]] const ViewRun* Receiver::view_carefully() {
  if (!waiter_.poll(viewed_)) return nullptr;
  run_ = ViewRun(viewed_);
  run_shape_ = 0;
  source_ = nullptr;
  return lend_run();
}

const ViewRun* Receiver::begin_views(std::size_t most) {
  const Found found = find_run(std::min(most, kLongestRun));
  if (found == Found::run) return lend_run();
  // A descriptor must be told that nothing is left.
  return found == Found::nothing && !waiter_.has_descriptor() ? nullptr : view_carefully();
}

[[gnu::noinline]] void Receiver::end_careful_view() noexcept {
  ValueBuilder::clear(viewed_);
  run_.count_ = 0;
  update_fast_path();
}

void Receiver::end_views(std::size_t handled) noexcept {
  is_polling_ = false;
  if (source_ == nullptr) [[unlikely]]
    return end_careful_view();
  is_plain_ = true;
  if (!subscription_.bus().forked()) pass(handled);
  run_.count_ = 0;
}

}  // namespace latchbus::detail
