// The fast path for a key that goes to disk: `FastPath`'s steps, with the appends among them.
//
// It has a `FastPath` of its own, which never gets a bias, so that the publisher's other one spends
// nothing on logs. Each commit teaches whichever of the two suits the key.
#pragma once

#include "publish/fast_path.hpp"

namespace latchbus::detail {

class LoggedPath final : public CommitObserver {
 public:
  LoggedPath(Context& bus, std::string_view name, Recycler& recycler,
             const PublisherOptions& options, FastPath& unlogged) noexcept
      : bus_(bus),
        name_(name),
        unlogged_(unlogged),
        path_(bus, recycler, options),
        compares_values_(options.skip_unchanged) {}

  void on_commit(Writer& writer, const Key& key, const Push& push,
                 bool key_is_plain) noexcept override;

  /// One value of the key's type. With no number in the status it has done nothing, and the
  /// publisher goes the long way.
  Status publish(TypeId type, std::span<const std::byte> bytes) noexcept {
    return key_ && bytes.size() <= kMaxCopiedBytes ? append(type, bytes) : Status::unmet;
  }

 private:
  Status append(TypeId type, std::span<const std::byte> bytes) noexcept;

  Context& bus_;
  std::string_view name_;
  FastPath& unlogged_;
  FastPath path_;
  bool compares_values_;
  Key key_;  // None unless its last commit went to disk.
};

}  // namespace latchbus::detail
