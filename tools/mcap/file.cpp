#include "mcap/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "mcap/compression.hpp"
#include "mcap/records.hpp"

namespace latchbus::tools::mcap {
namespace {

constexpr std::uint64_t kReadAheadBytes = 16 << 10;
constexpr std::uint64_t kPieceBytes = 256 << 10;

[[noreturn]] void fail_to(const char* action, const std::string& path, int error = errno) {
  throw std::system_error(error, std::generic_category(),
                          std::string("cannot ") + action + " '" + path + "'");
}

/// False at the end of the file.
bool read_fully(int descriptor, const std::string& path, char* room, std::uint64_t count,
                std::uint64_t offset) {
  for (std::uint64_t done = 0; done < count;) {
    const ssize_t more =
        pread(descriptor, room + done, count - done, static_cast<off_t>(offset + done));
    if (more == 0) return false;
    if (more < 0 && errno != EINTR) fail_to("read", path);
    if (more > 0) done += static_cast<std::uint64_t>(more);
  }
  return true;
}

}  // namespace

// Without `O_NONBLOCK`, opening a FIFO would wait for its writer.
InputFile::InputFile(std::string path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) fail_to("open", path_);
  struct stat found{};
  if (fstat(descriptor_, &found) != 0 || !S_ISREG(found.st_mode)) {
    close(descriptor_);
    throw std::runtime_error("'" + path_ +
                             "' is not a plain file. MCAP's index is at its end, so save it first");
  }
  size_ = static_cast<std::uint64_t>(found.st_size);
}

InputFile::~InputFile() { close(descriptor_); }

std::string_view InputFile::read(std::uint64_t offset, std::uint64_t count, Buffer& room) const {
  if (count > kMaxRecordBytes) {
    throw Malformed("a record claims " + std::to_string(count) + " bytes, which is over 2 GiB");
  }
  if (offset > size_ || count > size_ - offset ||
      !read_fully(descriptor_, path_, room.resize(count), count, offset)) {
    throw Malformed("a record reaches past the end of the file");
  }
  return room.view();
}

std::string_view Window::read(std::uint64_t offset, std::uint64_t count) {
  if (offset < start_ || offset - start_ > held_.size() ||
      count > held_.size() - (offset - start_)) {
    const std::uint64_t left = file_.size() - std::min(offset, file_.size());
    held_ = {};  // In case the read fails.
    held_ = file_.read(offset, std::max(count, std::min(left, kReadAheadBytes)), buffer_);
    start_ = offset;
  }
  return held_.substr(offset - start_, count);
}

std::uint32_t Window::crc_of(std::uint64_t begin, std::uint64_t end) {
  std::uint32_t crc = 0;
  for (; begin < end; begin += kPieceBytes) {
    crc = crc32_of(read(begin, std::min(kPieceBytes, end - begin)), crc);
  }
  return crc;
}

OutputFile::OutputFile(std::string path, IfExists if_exists)
    : path_(std::move(path)),
      descriptor_(
          open(path_.c_str(),
               O_WRONLY | O_CREAT | O_CLOEXEC | (if_exists == IfExists::fail ? O_EXCL : O_TRUNC),
               0666)) {
  if (descriptor_ < 0) fail_to("create", path_);
}

OutputFile::~OutputFile() {
  write_back_.stop();
  close(descriptor_);
}

void OutputFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail_to("write", path_);
    bytes.remove_prefix(static_cast<std::size_t>(written));
    size_ += static_cast<std::uint64_t>(written);
  }
  write_back_.note_size(size_);
}

void OutputFile::sync() const {
  // A pipe or a device has nothing to sync.
  if (fdatasync(descriptor_) != 0 && errno != EINVAL) fail_to("sync", path_);
}

void Spool::append(std::string_view bytes) {
  const bool is_due = tail_.size() / kPieceBytes != (tail_.size() + bytes.size()) / kPieceBytes;
  tail_ += bytes;
  if (!is_due) return;
  if (!file_) file_.reset(std::tmpfile());
  if (!file_) return;
  const ssize_t written =
      pwrite(fileno(file_.get()), tail_.data(), tail_.size(), static_cast<off_t>(spilled_));
  if (written <= 0) return;
  tail_.erase(0, static_cast<std::size_t>(written));
  spilled_ += static_cast<std::uint64_t>(written);
}

void Spool::replay(const std::function<void(std::string_view)>& use) const {
  const std::string name = "the index's temporary file";
  Buffer piece;
  for (std::uint64_t offset = 0; offset < spilled_; offset += kPieceBytes) {
    const std::uint64_t count = std::min(kPieceBytes, spilled_ - offset);
    if (!read_fully(fileno(file_.get()), name, piece.resize(count), count, offset)) {
      fail_to("read", name, EIO);
    }
    use(piece.view());
  }
  use(tail_);
}

}  // namespace latchbus::tools::mcap
