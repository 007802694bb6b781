#include <optional>

#include <latchbus/types.hpp>

#include "base/messages.hpp"
#include "data/topic_rules.hpp"

namespace latchbus {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

/// Walks the levels of a key or pattern. "a/" has two, the second empty.
class Levels {
 public:
  explicit Levels(std::string_view text) : rest_(text) {}

  std::optional<std::string_view> next() {
    if (ended_) return std::nullopt;
    const std::size_t slash = rest_.find('/');
    const std::string_view level = rest_.substr(0, slash);
    ended_ = slash == kNowhere;
    if (!ended_) rest_.remove_prefix(slash + 1);
    return level;
  }

 private:
  std::string_view rest_;
  bool ended_ = false;
};

/// The length of the multi-byte UTF-8 character that starts `text`, or 0 if it is malformed.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = 2U + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  if (text.size() < length) return 0;
  std::uint32_t point = lead & (0x7FU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    point = point << 6 | (next & 0x3F);
  }
  const bool overlong = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000);
  const bool surrogate = point >= 0xD800 && point <= 0xDFFF;
  return overlong || surrogate || point > 0x10FFFF ? 0 : length;
}

struct Fault {
  const char* what = nullptr;
  std::size_t position = kNowhere;
};

const char* wildcard_fault(std::string_view text, std::size_t position, bool is_pattern) {
  if (!is_pattern) return "a wildcard, which only patterns may have";
  const bool last = position + 1 == text.size();
  if ((position > 0 && text[position - 1] != '/') || (!last && text[position + 1] != '/')) {
    return "a wildcard that is not a whole level";
  }
  return text[position] == '#' && !last ? "a '#' that is not the last level" : nullptr;
}

Fault find_fault(std::string_view text, bool is_pattern) {
  static_assert(kMaxKeyBytes == 1024, "the message below gives the limit");
  if (text.empty()) return {"no characters"};
  if (text.size() > kMaxKeyBytes) return {"more than the limit of 1024 bytes"};
  if (text[0] == '$') return {"a leading '$', which is reserved"};
  for (std::size_t position = 0; position < text.size(); ++position) {
    const auto byte = static_cast<unsigned char>(text[position]);
    if (byte > '+' && byte < 0x80) continue;
    if (byte == 0) return {"a NUL", position};
    if (byte == '+' || byte == '#') {
      if (const char* what = wildcard_fault(text, position, is_pattern)) return {what, position};
    } else if (byte >= 0x80) {
      const std::size_t length = character_length(text.substr(position));
      if (length == 0) return {"malformed UTF-8", position};
      position += length - 1;
    }
  }
  return {};
}

void validate(std::string_view text, bool is_pattern) {
  const Fault fault = find_fault(text, is_pattern);
  if (fault.what == nullptr) return;
  detail::fail(Errc::invalid_argument, is_pattern ? "pattern " : "key ", detail::in_quotes(text),
               " has ", fault.what,
               fault.position == kNowhere ? "" : detail::join(", at byte ", fault.position + 1));
}

}  // namespace

void validate_key(std::string_view key) { validate(key, false); }
void validate_pattern(std::string_view pattern) { validate(pattern, true); }

bool matches(std::string_view pattern, std::string_view key) noexcept {
  Levels wanted(pattern);
  Levels given(key);
  while (const auto level = wanted.next()) {
    if (*level == "#") return true;
    const auto name = given.next();
    if (!name || (*level != "+" && *level != *name)) return false;
  }
  return !given.next();
}

namespace detail {

bool is_valid_key(std::string_view key) noexcept { return find_fault(key, false).what == nullptr; }

std::string_view literal_prefix(std::string_view pattern) noexcept {
  const std::size_t wildcard = pattern.find_first_of("+#");
  if (wildcard == kNowhere) return pattern;
  const bool takes_parent = pattern[wildcard] == '#' && wildcard > 0;
  return pattern.substr(0, takes_parent ? wildcard - 1 : wildcard);
}

bool more_specific(std::string_view pattern, std::string_view other) noexcept {
  // A pattern that has ended is exact, where the other can only have a '#' left.
  const auto vagueness = [](std::optional<std::string_view> level) {
    return (level == "+" ? 1 : 0) + (level == "#" ? 2 : 0);
  };
  Levels left(pattern);
  Levels right(other);
  for (;;) {
    const auto mine = left.next();
    const auto theirs = right.next();
    if (vagueness(mine) != vagueness(theirs)) return vagueness(mine) < vagueness(theirs);
    if (!mine || !theirs) return false;
  }
}

}  // namespace detail
}  // namespace latchbus
