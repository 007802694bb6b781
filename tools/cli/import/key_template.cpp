#include "import/key_template.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <latchbus/error.hpp>
#include <latchbus/topic.hpp>

#include "common/text.hpp"
#include "input.hpp"

namespace latchbus::tools::cli {

KeyTemplate::KeyTemplate(std::string_view text) {
  const auto refusal = [&](const std::string& fault) {
    return std::invalid_argument("--key " + quote(text) + ": " + fault);
  };
  for (std::string_view rest = text; !rest.empty();) {
    const bool is_brace = rest.starts_with("{{") || rest.starts_with("}}");
    if (is_brace || (rest.front() != '{' && rest.front() != '}')) {
      ending_ += rest.front();
      rest.remove_prefix(is_brace ? 2 : 1);
      continue;
    }
    const std::size_t end = rest.find_first_of("{}", 1);
    if (rest.front() == '}' || end == std::string_view::npos || rest[end] != '}') {
      throw refusal("a brace has no partner. Write {FIELD}, or {{ and }} for braces themselves");
    }
    std::string_view field = trimmed(rest.substr(1, end - 1));
    const bool spans_levels = field.ends_with("...") || end + 1 == text.size();
    if (field.ends_with("...")) field.remove_suffix(3);
    if (field.empty()) throw refusal("the braces name no field");
    pieces_.push_back({std::exchange(ending_, {}), std::string(field), spans_levels});
    rest.remove_prefix(end + 1);
  }
  try {
    static_cast<void>(fill([](std::size_t /*position*/) { return "x"; }));
  } catch (const Error& error) {
    throw refusal(error.what());
  }
}

std::vector<std::string> KeyTemplate::fields() const {
  std::vector<std::string> names(pieces_.size());
  std::ranges::transform(pieces_, names.begin(), &Piece::field);
  return names;
}

std::string KeyTemplate::fill(const std::function<std::string(std::size_t)>& text_of) const {
  std::string key;
  for (std::size_t position = 0; position < pieces_.size(); ++position) {
    const Piece& piece = pieces_[position];
    const std::string text = text_of(position);
    if (text.empty()) {
      throw std::runtime_error("the key needs " + quote(piece.field) + ", which is empty");
    }
    if (!piece.spans_levels && text.find('/') != std::string::npos) {
      throw std::runtime_error(quote(text) +
                               " would add a level to the key. To allow that, write {" +
                               piece.field + "...} in --key");
    }
    key.append(piece.literal).append(text);
  }
  key += ending_;
  validate_key(key);
  return key;
}

}  // namespace latchbus::tools::cli
