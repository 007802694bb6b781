#include "input.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "common/quantities.hpp"
#include "common/text.hpp"
#include "common/unicode.hpp"

namespace latchbus::tools::cli {
namespace {

constexpr std::string_view kByteOrderMark = "\uFEFF";

std::string name_of(const std::string& path) { return path == "-" ? "standard input" : path; }

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

std::vector<std::string> split_lines(std::string_view text) {
  std::vector<std::string> lines;
  for (;;) {
    // Files joined with `cat` have a mark at the start of each part.
    while (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    const std::size_t end = text.find_first_of("\r\n");
    lines.emplace_back(trimmed(text.substr(0, end)));
    if (end == std::string_view::npos) return lines;
    text.remove_prefix(end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
  }
}

std::string from_utf16(std::string_view bytes, bool big_endian, const std::string& path) {
  std::u16string units;
  for (; bytes.size() >= 2; bytes.remove_prefix(2)) {
    const auto high = static_cast<unsigned char>(bytes[big_endian ? 0 : 1]);
    const auto low = static_cast<unsigned char>(bytes[big_endian ? 1 : 0]);
    units += static_cast<char16_t>((high << 8) | low);
  }
  std::string text;
  if (!append_utf16(text, units) || !bytes.empty()) {
    throw LineError(path, split_lines(text).size(), "the UTF-16 breaks off inside a character");
  }
  return text;
}

}  // namespace

LineError::LineError(const std::string& path, std::size_t line, const std::string& fault)
    : std::runtime_error(name_of(path) + ", line " + std::to_string(line) + ": " + fault) {}

std::string read_file(const std::string& path, std::size_t limit) {
  const auto failure = [&](int error) {
    return std::system_error(error, std::generic_category(), "cannot read " + name_of(path));
  };
  const std::unique_ptr<std::FILE, CloseFile> opened(path == "-" ? nullptr
                                                                 : std::fopen(path.c_str(), "rbe"));
  std::FILE* const file = path == "-" ? stdin : opened.get();
  if (file == nullptr) throw failure(errno);
  std::string bytes;
  std::array<char, std::size_t{64} << 10> block{};
  while (std::feof(file) == 0) {
    const std::size_t count = std::fread(block.data(), 1, block.size(), file);
    if (std::ferror(file) != 0) throw failure(errno);
    if (count > limit - bytes.size()) {
      throw std::runtime_error(name_of(path) + " is over the limit of " + size_text(limit));
    }
    bytes.append(block.data(), count);
  }
  return bytes;
}

std::vector<std::string> read_lines(const std::string& path) {
  std::string text = read_file(path);
  // Without a mark, UTF-16 shows by the zero half of its first character, which here is ASCII.
  if (text.starts_with("\xFE\xFF") || text.starts_with('\0')) {
    text = from_utf16(text, true, path);
  } else if (text.starts_with("\xFF\xFE") || (text.size() > 1 && text[1] == '\0')) {
    text = from_utf16(text, false, path);
  }
  std::vector<std::string> lines = split_lines(text);
  if (const auto other = std::ranges::find_if_not(lines, is_text); other != lines.end()) {
    throw LineError(path, static_cast<std::size_t>(other - lines.begin()) + 1,
                    "this is not UTF-8 or UTF-16 text. Save the file as UTF-8");
  }
  return lines;
}

std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

}  // namespace latchbus::tools::cli
