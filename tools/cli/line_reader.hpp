// Reads text a line at a time, from a file or a pipe, however it was saved: UTF-8, UTF-16 or
// UTF-32, with or without a byte-order mark, with LF, CRLF or CR. It holds little more than one
// line.
#pragma once

#include <iconv.h>
#include <sys/types.h>

#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
#include <string>

#include "input.hpp"

namespace latchbus::tools::cli {

class LineReader {
 public:
  /// `encoding` is any name that iconv knows. If it is empty, the first bytes decide.
  explicit LineReader(const std::string& path, std::string encoding = "",
                      std::size_t max_line_bytes = std::numeric_limits<std::size_t>::max());

  /// Gives the next line as UTF-8, without its end. Throws `LineError` at what is not text.
  bool next(std::string& line);
  /// Of the line that `next` gave last, from 1.
  [[nodiscard]] std::size_t number() const { return number_; }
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

  void use_encoding(std::string encoding);
  void read_more();
  void decode();

  Input input_;
  std::size_t max_line_bytes_;
  std::optional<off_t> file_start_;
  off_t file_size_ = 0;

  std::string encoding_;
  std::unique_ptr<void, CloseConverter> converter_;  ///< Null for UTF-8.
  std::string undecoded_;
  std::string text_;
  std::size_t position_ = 0;  ///< In `text_`.
  std::size_t number_ = 0;
  bool after_carriage_return_ = false;
  bool ended_ = false;
  bool keeps_lines_ = false;
  bool paused_ = false;
};

}  // namespace latchbus::tools::cli
