#include "mcap/cursor.hpp"

#include <algorithm>
#include <compare>
#include <map>
#include <utility>

namespace latchbus::tools::mcap {
namespace {

/// Orders the messages of different spans.
struct Rank {
  Time time = 0;
  std::size_t file = 0;
  std::uint64_t offset = 0;

  friend auto operator<=>(const Rank&, const Rank&) = default;
};

}  // namespace

/// The selected messages of one span, in order.
class OpenSpan {
 public:
  void open(const Files& files, std::size_t file, const Span& span, const Selection& selection,
            Buffer& scratch) try {
    reader_ = files[file];
    file_ = file;
    span_ = &span;
    entries_.clear();
    next_ = 0;
    records_ = reader_->load(span, room_, scratch);
    for (Fields rest(*records_); !rest.empty();) {
      const std::size_t position = records_->size() - rest.rest().size();
      const Record record = Record::take(rest);
      if (record.opcode != Opcode::message) continue;
      const Message message = Message::read(record.fields);
      if (message.log_time < selection.from || message.log_time > selection.to) continue;
      const Channel& channel = channel_of(message, reader_->contents());
      if (selection.is_wanted(channel)) entries_.push_back({message.log_time, position, &channel});
    }
    if (!std::ranges::is_sorted(entries_, {}, &Entry::time)) {
      std::ranges::stable_sort(entries_, {}, &Entry::time);
    }
  } catch (const Malformed& fault) {
    throw Damaged(reader_->path(), span.offset, fault.what());
  }

  [[nodiscard]] bool empty() const { return next_ == entries_.size(); }
  [[nodiscard]] Rank rank() const { return {entries_[next_].time, file_, span_->offset}; }

  Found take(Buffer& scratch) try {
    if (!records_) records_ = reader_->load(*span_, room_, scratch);
    const Entry& entry = entries_[next_++];
    Fields rest(*records_);
    rest.bytes(entry.position);
    return {Message::read(Record::take(rest).fields), entry.channel, reader_, span_->offset};
  } catch (const Malformed& fault) {
    throw Damaged(reader_->path(), span_->offset, fault.what());
  }

  [[nodiscard]] std::size_t memory() const { return room_.capacity(); }
  void unload() {
    records_.reset();
    room_ = {};
  }

 private:
  struct Entry {
    Time time;
    std::size_t position;
    const Channel* channel;
  };

  const Reader* reader_ = nullptr;
  std::size_t file_ = 0;
  const Span* span_ = nullptr;
  Buffer room_;
  std::optional<std::string_view> records_;
  std::vector<Entry> entries_;
  std::size_t next_ = 0;
};

namespace {

constexpr auto kNextRank = [](const std::unique_ptr<OpenSpan>& span) { return span->rank(); };

}  // namespace

Cursor::Cursor(const Files& files, Selection selection, std::size_t memory_bytes)
    : files_(files), selection_(std::move(selection)), memory_bytes_(memory_bytes) {
  for (std::size_t file = 0; file < files.size(); ++file) {
    for (const Span& span : files[file]->contents().spans) {
      if (span.end_time >= selection_.from && span.start_time <= selection_.to) {
        waiting_.push_back({file, &span});
      }
    }
  }
  std::ranges::sort(waiting_, std::greater(), [](const Waiting& each) {
    return Rank{each.span->start_time, each.file, each.span->offset};
  });
}

Cursor::~Cursor() = default;

std::optional<Found> Cursor::next() {
  open_what_is_due();
  if (open_.empty()) return std::nullopt;
  OpenSpan& first = *open_.front();
  if (first.memory() == 0) make_room(first);
  std::ranges::pop_heap(open_, std::greater(), kNextRank);
  const Found found = first.take(scratch_);
  if (first.empty()) {
    spent_ = std::move(open_.back());
    open_.pop_back();
  } else {
    std::ranges::push_heap(open_, std::greater(), kNextRank);
  }
  return found;
}

void Cursor::open_what_is_due() {
  for (; !waiting_.empty(); waiting_.pop_back()) {
    const auto [file, span] = waiting_.back();
    if (!open_.empty() && open_.front()->rank() < Rank{span->start_time, file, span->offset})
      return;
    const auto is_wanted = [&](const Channel* channel) { return selection_.is_wanted(*channel); };
    if (std::ranges::none_of(files_[file]->channels_in(*span), is_wanted)) continue;
    if (!spent_) spent_ = std::make_unique<OpenSpan>();
    spent_->open(files_, file, *span, selection_, scratch_);
    if (spent_->empty()) continue;
    make_room(*spent_);
    open_.push_back(std::move(spent_));
    std::ranges::push_heap(open_, std::greater(), kNextRank);
  }
}

/// The spans whose turn comes last give up their memory first.
void Cursor::make_room(const OpenSpan& kept) {
  std::vector<OpenSpan*> loaded;
  for (const std::unique_ptr<OpenSpan>& span : open_) {
    if (span->memory() != 0 && span.get() != &kept) loaded.push_back(span.get());
  }
  std::ranges::sort(loaded, {}, &OpenSpan::rank);
  std::size_t total = 0;
  for (OpenSpan* const span : loaded) {
    total += span->memory();
    if (total > memory_bytes_) span->unload();
  }
}

void for_each_last_before(const Files& files, Time time, const Grouping& group_of,
                          const std::function<void(const Found&)>& use) {
  if (time == 0) return;
  // Each span, by the highest rank that it could have before that time.
  std::map<Rank, const Span*, std::greater<>> spans;
  for (std::size_t file = 0; file < files.size(); ++file) {
    for (const Span& span : files[file]->contents().spans) {
      if (span.start_time < time)
        spans[{std::min(span.end_time, time - 1), file, span.offset}] = &span;
    }
  }

  struct Last {
    std::pair<Rank, std::size_t> order;
    Found found;
    std::string data;
  };
  std::map<std::size_t, Last> lasts;
  const Selection selection{0, time - 1,
                            [&](const Channel& channel) { return group_of(channel).has_value(); }};
  OpenSpan open;
  Buffer scratch;
  for (const auto& entry : spans) {
    const Rank highest = entry.first;
    const auto may_be_later = [&](const Channel* channel) {
      const std::optional<std::size_t> group = group_of(*channel);
      const auto last = group ? lasts.find(*group) : lasts.end();
      return group && (last == lasts.end() || last->second.order.first < highest);
    };
    if (std::ranges::none_of(files[highest.file]->channels_in(*entry.second), may_be_later))
      continue;
    open.open(files, highest.file, *entry.second, selection, scratch);
    for (std::size_t turn = 1; !open.empty(); ++turn) {
      const std::pair order(open.rank(), turn);
      const Found found = open.take(scratch);
      Last& last = lasts[*group_of(*found.channel)];
      if (order < last.order) continue;
      last.order = order;
      last.found = found;
      last.data = found.message.data;
    }
  }

  std::vector<Last*> in_order;
  in_order.reserve(lasts.size());
  for (auto& [group, last] : lasts) in_order.push_back(&last);
  std::ranges::sort(in_order, {}, &Last::order);
  for (Last* const last : in_order) {
    last->found.message.data = last->data;
    use(last->found);
  }
}

}  // namespace latchbus::tools::mcap
