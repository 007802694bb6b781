#include "hash_list.hpp"

#include <charconv>
#include <stdexcept>

#include <latchbus/topic.hpp>

#include "common/json.hpp"
#include "common/text.hpp"
#include "input.hpp"

namespace latchbus::tools::cli {
namespace {

Hash parse_hash(std::string_view word) {
  const bool prefixed = word.starts_with("0x") || word.starts_with("0X");
  const std::string_view digits = word.substr(prefixed ? 2 : 0);
  Hash hash = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), hash, 16);
  if (error != std::errc() || end != digits.end() || digits.size() > 2 * sizeof hash) {
    constexpr std::size_t kMaxShown = 40;
    throw std::runtime_error(quote(word.substr(0, kMaxShown)) +
                             " is not a hash. Write HASH KEY, with up to 16 hex digits, or 0 for a "
                             "key not seen yet");
  }
  return hash;
}

KeyHash parse_line(std::string_view line) {
  const std::size_t gap = line.find_first_of(" \t");
  const Hash hash = parse_hash(line.substr(0, gap));
  if (gap == std::string_view::npos) throw std::runtime_error("the hash has no key after it");
  const std::string_view written = trimmed(line.substr(gap));
  if (written.find('\t') != std::string_view::npos) {
    throw std::runtime_error(
        "there are more than two columns. If the key holds a tab, write it as a JSON string");
  }
  KeyHash entry{std::string(written), hash};
  if (written.starts_with('"')) entry.key = parse_json(printable(written)).text;
  validate_key(entry.key);
  return entry;
}

}  // namespace

std::vector<KeyHash> read_hash_list(const std::string& path) {
  std::vector<KeyHash> entries;
  for_each_line(path, [&](std::string_view line) {
    if (!line.starts_with('#')) entries.push_back(parse_line(line));
  });
  return entries;
}

std::string hash_line(const KeyHash& entry) {
  return hash_text(entry.hash) + ' ' + quote_if_needed(entry.key);
}

}  // namespace latchbus::tools::cli
