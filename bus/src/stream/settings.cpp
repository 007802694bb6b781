#include "stream/settings.hpp"

#include <algorithm>

#include <latchbus/topic.hpp>

#include "base/messages.hpp"
#include "segment/bus_directory.hpp"

namespace latchbus::detail {
namespace {

constexpr std::size_t kLeastSegmentBytes = std::size_t{64} << 10;
constexpr std::size_t kUsualSegmentBytes = std::size_t{64} << 20;
constexpr std::size_t kMostSegmentBytes = std::size_t{1} << 30;
constexpr std::size_t kLeastStreamBytes = std::size_t{256} << 10;
constexpr std::size_t kUsualPending = 65536;
constexpr std::size_t kMostPending = std::size_t{1} << 24;

std::string shown(const std::string& text) { return text.empty() ? "none" : in_quotes(text); }
std::string shown(bool flag) { return flag ? "true" : "false"; }
std::string shown(std::size_t number) { return std::to_string(number); }

/// Sets one stream's or durable's options in turn.
class Merger {
 public:
  Merger(std::string subject, bool is_new) : subject_(std::move(subject)), is_new_(is_new) {}

  template <class T>
  static void changeable(std::optional<T>& option, const std::optional<T>& given,
                         std::type_identity_t<T> usual) {
    option = given.value_or(option.value_or(std::move(usual)));
  }

  template <class T>
  void fixed(std::string_view name, std::optional<T>& option, const std::optional<T>& given,
             std::type_identity_t<T> usual) const {
    if (!is_new_ && given && *given != *option) {
      fail(Errc::conflict, subject_, " has ", shown(*option), " as its ", name, ", not ",
           shown(*given), ". Leave the option out, or remove it and make it again");
    }
    changeable(option, given, std::move(usual));
  }

  template <class... Parts>
  void require(bool holds, const Parts&... otherwise) const {
    if (!holds) fail(Errc::invalid_argument, subject_, " cannot have ", otherwise...);
  }

 private:
  std::string subject_;
  bool is_new_;
};

void validate_if_given(const std::optional<std::string>& pattern) {
  if (pattern && !pattern->empty()) validate_pattern(*pattern);
}

}  // namespace

StreamOptions settle_options(std::string_view stream, const StreamOptions* stored,
                             const StreamOptions& given) {
  validate_if_given(given.pattern);
  const Merger merger("stream " + in_quotes(stream), stored == nullptr);
  StreamOptions options = stored != nullptr ? *stored : StreamOptions{};
  merger.fixed("pattern", options.pattern, given.pattern, "");
  Merger::changeable(options.sync, given.sync, Sync::interval);
  Merger::changeable(options.max_bytes, given.max_bytes, 0);
  Merger::changeable(options.max_age, given.max_age, Duration::zero());
  Merger::changeable(options.until_acknowledged, given.until_acknowledged, false);

  const std::size_t max_bytes = *options.max_bytes;
  if (stored != nullptr && max_bytes != *stored->max_bytes) options.segment_bytes.reset();
  Merger::changeable(options.segment_bytes, given.segment_bytes,
                     max_bytes == 0
                         ? kUsualSegmentBytes
                         : std::clamp(max_bytes / 8, kLeastSegmentBytes, kUsualSegmentBytes));
  const std::size_t segment_bytes = *options.segment_bytes;

  merger.require(*options.sync <= Sync::always, "a sync that is neither interval nor always");
  merger.require(max_bytes == 0 || max_bytes >= kLeastStreamBytes, "a max_bytes of ",
                 in_units(max_bytes), ": the least is ", in_units(kLeastStreamBytes));
  merger.require(segment_bytes >= kLeastSegmentBytes && segment_bytes <= kMostSegmentBytes &&
                     (max_bytes == 0 || segment_bytes <= max_bytes / 2),
                 "a segment_bytes of ", in_units(segment_bytes), ": the range is from ",
                 in_units(kLeastSegmentBytes), " to ", in_units(kMostSegmentBytes),
                 ", and at most half of max_bytes");
  merger.require(*options.max_age >= Duration::zero(), "a max_age of ",
                 in_seconds(*options.max_age));
  merger.require(!*options.until_acknowledged || *options.max_age == Duration::zero(),
                 "both a max_age and until_acknowledged, which keeps a message however old it is");
  return options;
}

DurableOptions settle_options(std::string_view stream, std::string_view durable,
                              const DurableOptions* stored, const DurableOptions& given) {
  validate_if_given(given.pattern);
  const Merger merger(join("durable ", in_quotes(durable), " of stream ", in_quotes(stream)),
                      stored == nullptr);
  DurableOptions options = stored != nullptr ? *stored : DurableOptions{};
  merger.fixed("pattern", options.pattern, given.pattern, "");
  merger.fixed("filter", options.where, given.where, "");
  merger.fixed("ordered_by_key", options.ordered_by_key, given.ordered_by_key, false);
  merger.fixed("max_pending", options.max_pending, given.max_pending, kUsualPending);
  Merger::changeable(options.ack_wait, given.ack_wait, std::chrono::seconds(30));
  Merger::changeable(options.max_deliveries, given.max_deliveries, 0);
  Merger::changeable(options.dead_letter, given.dead_letter, join(stream, '.', durable, ".dead"));

  merger.require(*options.ack_wait >= std::chrono::milliseconds(1), "an ack_wait of ",
                 in_seconds(*options.ack_wait), ": the least is 1 ms");
  merger.require(*options.max_deliveries <= kMaxDeliveries, "a max_deliveries of ",
                 *options.max_deliveries, ": the most is ", kMaxDeliveries);
  merger.require(*options.max_pending >= 1 && *options.max_pending <= kMostPending,
                 "a max_pending of ", *options.max_pending, ": the range is from 1 to ",
                 kMostPending);
  merger.require(*options.dead_letter != stream, "its own stream for dead letters");
  if (given.dead_letter || *options.max_deliveries != 0) {
    validate_name("dead-letter stream", *options.dead_letter);
  }
  return options;
}

}  // namespace latchbus::detail
