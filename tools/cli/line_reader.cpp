#include "line_reader.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unicode/ucsdet.h>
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

}  // namespace

LineReader::LineReader(const std::string& path, std::string encoding, std::size_t max_line_bytes)
    : input_(path), max_line_bytes_(max_line_bytes) {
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

bool LineReader::next(std::string& line) {
  std::size_t length = 0;
  for (;; read_more()) {
    if (position_ < text_.size() && std::exchange(after_carriage_return_, false) &&
        text_[position_] == '\n') {
      ++position_;
    }
    const std::string_view rest = std::string_view(text_).substr(position_);
    length = static_cast<std::size_t>(std::ranges::find_if(rest.substr(length), ends_line) -
                                      rest.begin());
    if (length > max_line_bytes_) {
      throw LineError(path(), number_ + 1, "the line is over " + size_text(max_line_bytes_));
    }
    if (length < rest.size()) break;
    if (!ended_) continue;
    if (!undecoded_.empty()) {
      throw LineError(path(), number_ + 1, "the " + encoding_ + " breaks off inside a character");
    }
    if (length == 0) return false;
    break;
  }

  std::string_view found = std::string_view(text_).substr(position_, length);
  after_carriage_return_ = text_[position_ + length] == '\r';
  position_ = std::min(position_ + length + 1, text_.size());
  ++number_;
  // Files joined with `cat` have a mark at the start of each part.
  while (found.starts_with(kByteOrderMark)) found.remove_prefix(kByteOrderMark.size());
  if (!is_text(found)) throw NotText(path(), number_, found.find('\0') != std::string_view::npos);
  line = found;
  return true;
}

void LineReader::read_more() {
  if (!keeps_lines_) text_.erase(0, std::exchange(position_, 0));
  ended_ = !input_.append_to(undecoded_);
  if (encoding_.empty()) {
    constexpr std::size_t kLongestMark = 4;
    if (undecoded_.size() < kLongestMark && !ended_) return;
    use_encoding(encoding_of(undecoded_));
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
  after_carriage_return_ = false;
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
