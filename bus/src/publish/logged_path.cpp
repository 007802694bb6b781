#include "publish/logged_path.hpp"

#include "publish/appending.hpp"

namespace latchbus::detail {
namespace {

/// How long a record's date may go on from before the wall clock was set.
constexpr std::uint64_t kWallReadingNs = 100'000;

/// What `FastPath` calls at each step of its publish.
class Appends {
 public:
  Appends(Context& bus, const Key& key, TypeId type, std::span<const std::byte> bytes,
          RecordDates& dates) noexcept
      : dates_(dates), change_(bus, key) {
    draft_.bytes = bytes;
    draft_.version.describe(bus.self(), type, bytes.size(), Version::form_for(bytes.size()));
  }

  static constexpr bool kGoesToDisk = true;
  /// The long way finds any failure again, and reports it.
  bool reserve() noexcept { return change_.reserve(draft_).ok(); }
  void append(Seq seq, std::uint64_t time_ns) noexcept {
    draft_.version.time_ns = time_ns;
    change_.append(seq, draft_, dates_.date_of(time_ns, change_.count_records()));
    dates_.note_appended(change_.count_records());
  }
  void unlock() const noexcept { change_.unlock(); }
  [[nodiscard]] Status finish(Seq seq) const noexcept { return change_.finish(seq, draft_); }

 private:
  RecordDates& dates_;
  Draft draft_;
  LoggedChange change_;
};

}  // namespace

std::int64_t RecordDates::date_of(std::uint64_t time_ns, std::uint64_t records) noexcept {
  const std::uint64_t since_ns = time_ns - read_by_ns_;
  // Another's record may have a later date than our version's time, and dates must not go back.
  if (since_ns < kWallReadingNs && records == records_) [[likely]]
    return wall_ns_ + static_cast<std::int64_t>(since_ns);
  // In this order, so that a delay between the two dates no record in the future.
  wall_ns_ = wall_now_ns();
  read_by_ns_ = now_ns();
  return wall_ns_;
}

void LoggedPath::on_commit(Writer& writer, const Key& key, const Push& push,
                           bool key_is_plain) noexcept {
  unlogged_.on_commit(writer, key, push, key_is_plain);
  key_ = goes_to_disk(bus_, key) && !compares_values_ ? key : Key();
  if (key_) path_.on_commit(writer, key, push, true);
}

[[gnu::flatten]] Status LoggedPath::append(TypeId type, std::span<const std::byte> bytes) noexcept {
  if (!path_.begin()) return Status::unmet;
  Appends appends(bus_, key_, type, bytes, dates_);
  const Run run{bytes.data(), bytes.size()};
  const bool is_published = bytes.size() <= Version::kEmbeddedBytes
                                ? path_.publish_logged<Form::embedded>(run, appends)
                                : path_.publish_logged<Form::copied>(run, appends);
  return is_published ? appends.finish(path_.last_seq()) : Status::unmet;
}

}  // namespace latchbus::detail
