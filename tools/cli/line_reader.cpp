#include "line_reader.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unicode/ucsdet.h>
#include <unicode/utf8.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <span>
#include <utility>

#include "common/quantities.hpp"
#include "common/text.hpp"

namespace latchbus::tools::cli {
namespace {

constexpr std::string_view kByteOrderMark = "\uFEFF";
constexpr std::size_t kLookAheadBytes = std::size_t{1} << 20;
/// Room for a header and a row of the greatest size. Only blank lines can lead past it.
constexpr std::size_t kMaxKeptBytes = std::size_t{64} << 20;
constexpr int kPauseMilliseconds = 500;

/// One of the forms of Unicode. Other encodings are too alike to be told apart without a doubt.
std::string encoding_of(const std::string& start) {
  // ICU gives UTF-16 this much for two Latin characters, and less for one stray NUL.
  constexpr int kLeastConfidence = 30;
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), start.data(), static_cast<int>(start.size()), &status);
  int count = 0;
  const UCharsetMatch** const matches = ucsdet_detectAll(detector.getAlias(), &count, &status);
  for (const UCharsetMatch* match : std::span(matches, static_cast<std::size_t>(count))) {
    const std::string_view name = ucsdet_getName(match, &status);
    if (name.starts_with("UTF-") && ucsdet_getConfidence(match, &status) >= kLeastConfidence) {
      return std::string(name);
    }
  }
  return "UTF-8";
}

bool ends_line(char letter) { return letter == '\n' || letter == '\r'; }

/// Less the start of a character whose other bytes have not been read yet.
std::string_view whole_characters(std::string_view text) {
  auto size = static_cast<std::ptrdiff_t>(text.size());
  U8_TRUNCATE_IF_INCOMPLETE(reinterpret_cast<const std::uint8_t*>(text.data()), 0, size);
  return text.substr(0, static_cast<std::size_t>(size));
}

}  // namespace

LineReader::LineReader(const std::string& path, std::string encoding) : input_(path) {
  if (!encoding.empty()) use_encoding(std::move(encoding));
  struct stat status{};
  if (fstat(input_.descriptor(), &status) == 0 && S_ISREG(status.st_mode)) {
    file_start_ = lseek(input_.descriptor(), 0, SEEK_CUR);
    file_size_ = status.st_size;
  }
  keeps_lines_ = !is_file();
}

void LineReader::use_encoding(std::string encoding) {
  encoding_ = std::move(encoding);
  if (encoding_ == "UTF-8") return;
  iconv_t converter = iconv_open("UTF-8", encoding_.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw std::invalid_argument("there is no encoding " + quote(encoding_) + ". See 'iconv -l'");
  }
  converter_.reset(converter);
}

bool LineReader::next(std::string& line, std::size_t max_bytes) {
  line.clear();
  do {
    const std::optional<std::string_view> piece = next_piece();
    if (!piece) return false;
    if (line.size() + piece->size() > max_bytes) {
      throw LineError(path(), number_, "the line is over the limit of " + size_text(max_bytes));
    }
    line += *piece;
  } while (inside_line_);
  return true;
}

std::optional<std::string_view> LineReader::next_piece() {
  if (!inside_line_ && !start_line()) return std::nullopt;
  while (!ended_ && whole_characters(unread()).empty()) read_more();
  const std::string_view rest = unread();
  std::string_view piece(rest.begin(), std::ranges::find_if(rest, ends_line));
  const bool has_break = piece.size() < rest.size();
  inside_line_ = !has_break && !ended_;
  if (inside_line_) piece = whole_characters(piece);
  if (!has_break && ended_ && !undecoded_.empty()) {
    throw LineError(path(), number_, "the " + encoding_ + " breaks off inside a character");
  }
  if (!is_text(piece)) throw NotText(path(), number_, piece.find('\0') != std::string_view::npos);
  position_ += piece.size();
  return piece;
}

/// A line's break is taken only now, since in a pipe the LF may come long after its CR.
bool LineReader::start_line() {
  separator_.clear();
  if (number_ > 0) {
    take_separator("\r");
    take_separator("\n");
  }
  // Files joined with `cat` have a mark at the start of each part, and a part may be empty.
  constexpr int kMostMarks = 100;
  for (int marks = 0; marks < kMostMarks && take_separator(kByteOrderMark);) ++marks;
  if (unread().empty() && undecoded_.empty()) return false;
  ++number_;
  return true;
}

bool LineReader::take_separator(std::string_view separator) {
  while (!ended_ && unread().size() < separator.size() && separator.starts_with(unread())) {
    read_more();
  }
  if (!unread().starts_with(separator)) return false;
  separator_ += separator;
  position_ += separator.size();
  return true;
}

void LineReader::read_more() {
  if (!keeps_lines_) text_.erase(0, std::exchange(position_, 0));
  if (position_ > kMaxKeptBytes) {
    throw LineError(path(), number_, "there is no record in the first " + size_text(kMaxKeptBytes));
  }
  ended_ = !input_.append_to(undecoded_);
  if (encoding_.empty()) {
    constexpr std::size_t kLongestMark = 4;
    constexpr std::size_t kSampleBytes = 1024;
    if (undecoded_.size() < kLongestMark && !ended_) return;
    use_encoding(encoding_of(undecoded_.substr(0, kSampleBytes)));
  }
  decode();
}

void LineReader::decode() {
  if (!converter_) {
    text_ += undecoded_;
    undecoded_.clear();
    return;
  }
  char* source = undecoded_.data();
  std::size_t left = undecoded_.size();
  for (int error = E2BIG; error == E2BIG;) {
    std::array<char, 4096> block{};
    char* target = block.data();
    std::size_t room = block.size();
    const std::size_t result = iconv(converter_.get(), &source, &left, &target, &room);
    error = result == static_cast<std::size_t>(-1) ? errno : 0;
    text_.append(block.data(), target);
    // What cannot be decoded stays behind, and is reported once the lines before it are out.
    if (error == EILSEQ) ended_ = true;
  }
  undecoded_.erase(0, undecoded_.size() - left);
}

double LineReader::fraction_read() const {
  const off_t offset = lseek(input_.descriptor(), 0, SEEK_CUR);
  return offset < file_size_ ? static_cast<double>(offset) / static_cast<double>(file_size_) : 1;
}

void LineReader::rewind() {
  position_ = 0;
  number_ = 0;
  inside_line_ = false;
  if (!file_start_) return;
  lseek(input_.descriptor(), *file_start_, SEEK_SET);
  if (converter_) use_encoding(encoding_);
  undecoded_.clear();
  text_.clear();
  ended_ = false;
}

bool LineReader::has_looked_far_enough() {
  if (is_file()) return false;
  if (position_ >= kLookAheadBytes) return true;
  const std::size_t next_line = text_.find_first_not_of("\r\n", position_);
  if (ended_ || text_.find_first_of("\r\n", next_line) != std::string::npos) return false;
  pollfd readable{input_.descriptor(), POLLIN, 0};
  paused_ = paused_ || poll(&readable, 1, kPauseMilliseconds) == 0;
  return paused_;
}

}  // namespace latchbus::tools::cli
