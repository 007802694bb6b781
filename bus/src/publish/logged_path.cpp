#include "publish/logged_path.hpp"

#include "publish/appending.hpp"

namespace latchbus::detail {
namespace {

/// What `FastPath` calls at each step of its publish.
class Appends {
 public:
  Appends(Context& bus, const Key& key, std::string_view name, TypeId type,
          std::span<const std::byte> bytes) noexcept
      : change_(bus, key, name) {
    draft_.bytes = bytes;
    draft_.version.describe(bus.self(), type, bytes.size(), Version::form_for(bytes.size()));
  }

  static constexpr bool kGoesToDisk = true;
  /// The long way finds any failure again, and reports it.
  bool reserve() noexcept { return change_.reserve(draft_).ok(); }
  void append(Seq seq, std::uint64_t time_ns) noexcept {
    draft_.version.time_ns = time_ns;
    change_.append(seq, draft_);
  }
  void unlock() const noexcept { change_.unlock(); }
  [[nodiscard]] Status finish(Seq seq) const noexcept { return change_.finish(seq, draft_); }

 private:
  Draft draft_;
  LoggedChange change_;
};

}  // namespace

void LoggedPath::on_commit(Writer& writer, const Key& key, const Push& push,
                           bool key_is_plain) noexcept {
  unlogged_.on_commit(writer, key, push, key_is_plain);
  key_ = goes_to_disk(bus_, key) && !compares_values_ ? key : Key();
  if (key_) path_.on_commit(writer, key, push, true);
}

[[gnu::flatten]] Status LoggedPath::append(TypeId type, std::span<const std::byte> bytes) noexcept {
  if (!path_.begin()) return Status::unmet;
  Appends appends(bus_, key_, name_, type, bytes);
  Run run{bytes.data(), bytes.size()};
  const Seq seq = bytes.size() <= Version::kEmbeddedBytes
                      ? path_.publish_locked<Form::embedded>(run, appends)
                      : path_.publish_locked<Form::copied>(run, appends);
  return seq != 0 ? appends.finish(seq) : Status::unmet;
}

}  // namespace latchbus::detail
