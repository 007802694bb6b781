// Reads text from a file or a pipe, however it was saved: UTF-8, UTF-16 or UTF-32, with or without
// a byte-order mark, with LF, CRLF or CR. It gives UTF-8, and throws `LineError` at what is not
// text.
#pragma once

#include <iconv.h>
#include <sys/types.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "input.hpp"

namespace latchbus::tools::cli {

class LineReader {
 public:
  /// `encoding` is any name that iconv knows. If it is empty, the first bytes decide.
  explicit LineReader(const std::string& path, std::string encoding = "");

  /// Gives the next line, without its end. It stops reading at a line of over `max_bytes`.
  bool next(std::string& line, std::size_t max_bytes);
  /// Gives as much of a line as has been read, so that a line of any length needs little memory.
  /// The piece lasts until the next call.
  std::optional<std::string_view> next_piece();
  /// Whether the line goes on after the last piece.
  [[nodiscard]] bool is_inside_line() const { return inside_line_; }

  /// Of the line that was given last, from 1.
  [[nodiscard]] std::size_t number() const { return number_; }
  /// What was left out between the line before and this one: a line break, and any byte-order mark.
  [[nodiscard]] const std::string& separator() const { return separator_; }
  [[nodiscard]] const std::string& path() const { return input_.path(); }

  [[nodiscard]] bool is_file() const { return file_start_.has_value(); }
  /// How much of a file has been read, from 0 to 1.
  [[nodiscard]] double fraction_read() const;

  /// Goes back to the first line. For a pipe, that means keeping all that is read until
  /// `end_look_ahead`.
  void rewind();
  /// Whether to make do with the lines so far: a pipe has given a mebibyte, or has paused.
  bool has_looked_far_enough();
  void end_look_ahead() { keeps_lines_ = false; }

 private:
  struct CloseConverter {
    void operator()(iconv_t converter) const { iconv_close(converter); }
  };

  [[nodiscard]] std::string_view unread() const {
    return std::string_view(text_).substr(position_);
  }
  bool start_line();
  bool take_separator(std::string_view separator);
  void use_encoding(std::string encoding);
  void read_more();
  void decode();

  Input input_;
  std::optional<off_t> file_start_;
  off_t file_size_ = 0;

  std::string encoding_;
  std::unique_ptr<void, CloseConverter> converter_;  ///< Null for UTF-8.
  std::string undecoded_;
  std::string text_;
  std::size_t position_ = 0;  ///< In `text_`.
  std::size_t number_ = 0;
  std::string separator_;
  bool inside_line_ = false;
  bool ended_ = false;
  bool keeps_lines_ = false;
  bool paused_ = false;
};

}  // namespace latchbus::tools::cli
