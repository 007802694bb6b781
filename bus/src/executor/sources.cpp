#include "executor/sources.hpp"

#include "base/messages.hpp"

namespace latchbus::detail {

void HandleSource::attach() {
  handle_.bus().require_usable();
  if (handle_.is_in_a_group()) {
    fail(Errc::conflict, "this handle of bus ", in_quotes(handle_.bus().cache.segment.name()),
         " is in an executor already. Remove it there first, or make another handle");
  }
  group_ = &loop_.group_for(handle_.bus());
  group_->add(handle_.slot_number(), *this);
  lifetime_ = handle_.join_group(group_->slot_number(), *this);
  loop_.activate(*this);
}

void HandleSource::detach() noexcept {
  if (group_ == nullptr) return;
  handle_.leave_group();
  group_->remove(handle_.slot_number());
  loop_.release_if_empty(*std::exchange(group_, nullptr));
}

void HandleSource::serve() {
  if (handle_.is_ready(loop_.now())) take_turn();
}

/// One run of views. Those that the handler was given count as taken, even if it throws.
class SubscriberSource::Views {
 public:
  Views(SubscriberSource& source, const ViewRun& run) noexcept : source_(source), run_(run) {}
  Views(const Views&) = delete;
  Views& operator=(const Views&) = delete;
  ~Views() {
    if (source_.has_handle()) source_.receiver_.end_views(handled_);
  }

  /// Returns whether the source's turn goes on.
  bool handle() {
    for (; run_.size() != 0; run_.skip(1)) {
      ++handled_;
      source_.handler_(run_.first());
      if (!source_.loop_.may_go_on(source_)) return false;
    }
    return !run_.is_last();
  }

 private:
  SubscriberSource& source_;
  ViewRun run_;
  std::size_t handled_ = 0;
};

void SubscriberSource::take_turn() {
  constexpr std::size_t kMostViews = 64;
  while (const ViewRun* const run = receiver_.begin_views(kMostViews)) {
    if (!Views(*this, *run).handle()) return;
  }
}

void DescriptorSource::on_readable() noexcept {
  is_readable_ = true;
  loop_.activate(*this);
}

void DescriptorSource::serve() {
  if (!std::exchange(is_readable_, false)) return;
  handler_(descriptor_);
  loop_.may_go_on(*this);
}

void TimerSource::on_due(Clock::time_point due) {
  // The next time counts from when this one was due, and not from now, so there is no drift.
  const std::int64_t periods = repeats_ ? (loop_.now() - due) / time_ + 1 : 1;
  if (repeats_) {
    loop_.set_due(*this, due + periods * time_);
  } else {
    loop_.remove(id());
  }
  handler_(static_cast<std::uint64_t>(periods));
  loop_.may_go_on(*this);
}

}  // namespace latchbus::detail
