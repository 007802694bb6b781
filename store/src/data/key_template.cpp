#include <algorithm>
#include <utility>

#include <latchbus/key_template.hpp>
#include <latchbus/topic.hpp>
#include <latchbus/types.hpp>

#include "base/messages.hpp"

namespace latchbus {

KeyTemplate::KeyTemplate(std::string_view text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const bool is_brace = letter == '{' || letter == '}';
    if (!is_brace || text.substr(at + 1).starts_with(letter)) {
      ending_ += letter;
      if (is_brace) ++at;
      continue;
    }
    const std::size_t close = text.find_first_of("{}", at + 1);
    if (letter == '}' || close == std::string_view::npos || text[close] != '}') {
      detail::fail(Errc::invalid_argument, "key ", detail::in_quotes(text), " has an unmatched '",
                   letter, "' at byte ", at + 1, ". Double a brace to keep it");
    }
    std::string_view field = text.substr(at + 1, close - at - 1);
    field.remove_prefix(std::min(field.find_first_not_of(" \t"), field.size()));
    field = field.substr(0, field.find_last_not_of(" \t") + 1);
    const bool spans_levels = field.ends_with("...");
    if (spans_levels) field.remove_suffix(3);
    if (field.empty()) {
      detail::fail(Errc::invalid_argument, "key ", detail::in_quotes(text),
                   " names no field in the braces at byte ", at + 1);
    }
    placeholders_.push_back({std::exchange(ending_, {}), std::string(field), spans_levels});
    at = close;
  }
  static_cast<void>(fill([](std::size_t /*position*/) { return "x"; }));
}

std::vector<std::string> KeyTemplate::fields() const {
  std::vector<std::string> names(placeholders_.size());
  std::ranges::transform(placeholders_, names.begin(), &Placeholder::field);
  return names;
}

std::string KeyTemplate::fill(const std::function<std::string(std::size_t)>& text_of) const {
  std::string key;
  for (std::size_t position = 0; position < placeholders_.size(); ++position) {
    const Placeholder& placeholder = placeholders_[position];
    const std::string text = text_of(position);
    if (text.empty()) {
      detail::fail(Errc::invalid_argument, "the key needs \"", placeholder.field,
                   "\", which is empty");
    }
    // Of a text that is too long for any key, `validate_key` says so.
    if (!placeholder.spans_levels && text.find('/') != std::string::npos &&
        text.size() <= kMaxKeyBytes) {
      detail::fail(Errc::invalid_argument, '"', text,
                   "\" would add a level to the key. To allow that, write {", placeholder.field,
                   "...}");
    }
    key.append(placeholder.before).append(text);
  }
  key += ending_;
  validate_key(key);
  return key;
}

}  // namespace latchbus
