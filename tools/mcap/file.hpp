// The files under a reader and a writer. A failure is a `std::system_error` that names the file.
#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "mcap/buffer.hpp"
#include "mcap/write_back.hpp"

namespace latchbus::tools::mcap {

/// A file is read and not mapped, so that one that shrinks meanwhile is an error and not a signal.
class InputFile {
 public:
  explicit InputFile(std::string path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  /// Throws `Malformed` if the file does not have those bytes, or they are over `kMaxRecordBytes`.
  std::string_view read(std::uint64_t offset, std::uint64_t count, Buffer& room) const;

  [[nodiscard]] const std::string& path() const { return path_; }
  /// When it was opened.
  [[nodiscard]] std::uint64_t size() const { return size_; }

 private:
  std::string path_;
  int descriptor_;
  std::uint64_t size_ = 0;
};

/// Reads a little ahead, for a walk over many small records.
class Window {
 public:
  explicit Window(const InputFile& file) : file_(file) {}

  /// The result lasts until the next call.
  std::string_view read(std::uint64_t offset, std::uint64_t count);
  std::uint32_t crc_of(std::uint64_t begin, std::uint64_t end);

 private:
  const InputFile& file_;
  Buffer buffer_;
  std::string_view held_;
  std::uint64_t start_ = 0;
};

enum class IfExists : std::uint8_t { fail, overwrite };

/// Only ever appended to, so it may be a pipe.
class OutputFile {
 public:
  OutputFile(std::string path, IfExists if_exists);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void append(std::string_view bytes);
  void sync() const;

  [[nodiscard]] std::uint64_t size() const { return size_; }

 private:
  std::string path_;
  int descriptor_;
  std::uint64_t size_ = 0;
  WriteBack write_back_{descriptor_};
};

/// Keeps a part of the summary until the end. What is over 256 KiB goes to a temporary file, if
/// there is room for one, so that a writer's memory does not grow with its file.
class Spool {
 public:
  explicit Spool(std::string_view bytes = {}) : tail_(bytes) {}

  void append(std::string_view bytes);
  /// Gives all of it, piece by piece.
  void replay(const std::function<void(std::string_view)>& use) const;

  [[nodiscard]] std::uint64_t size() const { return spilled_ + tail_.size(); }

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::unique_ptr<std::FILE, Closer> file_;
  std::uint64_t spilled_ = 0;
  std::string tail_;
};

}  // namespace latchbus::tools::mcap
