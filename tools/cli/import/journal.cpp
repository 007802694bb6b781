#include "import/journal.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "common/text.hpp"

namespace latchbus::tools::cli {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{1} << 20;

struct SavedHeader {
  static constexpr std::uint64_t kAbsent = ~std::uint64_t{0};

  std::uint64_t key_bytes;
  std::uint64_t value_bytes;
  const Schema* type;
};

[[noreturn]] void fail_on_journal() {
  throw std::system_error(errno, std::generic_category(),
                          "cannot keep the values that the import replaces in $TMPDIR");
}

int open_unnamed_file() {
  std::error_code ignored;
  int descriptor = open(std::filesystem::temp_directory_path(ignored).c_str(),
                        O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor < 0) descriptor = memfd_create("latchbus-import", MFD_CLOEXEC);
  if (descriptor < 0) fail_on_journal();
  return descriptor;
}

}  // namespace

Journal::~Journal() {
  if (file_ >= 0) close(file_);
}

// If this fails, the buffer still has all that the file lacks.
void Journal::spill() {
  if (file_ < 0) file_ = open_unnamed_file();
  for (std::size_t done = 0; done < buffer_.size();) {
    const ssize_t count = pwrite(file_, buffer_.data() + done, buffer_.size() - done,
                                 static_cast<off_t>(file_bytes_ + done));
    if (count < 0 && errno != EINTR) fail_on_journal();
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  file_bytes_ += buffer_.size();
  buffer_.clear();
}

std::string Journal::read(std::size_t& position, std::size_t size) const {
  const std::size_t start = std::exchange(position, position + size);
  if (start >= file_bytes_) return buffer_.substr(start - file_bytes_, size);
  std::string bytes(size, '\0');
  if (pread(file_, bytes.data(), size, static_cast<off_t>(start)) != std::ssize(bytes)) {
    fail_on_journal();
  }
  return bytes;
}

void Journal::save(const std::string& key) {
  const std::optional<LastWrite> last = bus_.last_write(key);
  if (last && last->writer == bus_.writer_id()) return;
  if (buffer_.size() >= kBufferBytes) spill();
  const std::optional<Value> value = last ? bus_.get(key) : std::nullopt;
  const SavedHeader header{key.size(), value ? value->size() : SavedHeader::kAbsent,
                           value ? schemas_.find(*value) : nullptr};
  buffer_.reserve(buffer_.size() + sizeof header + key.size() + (value ? value->size() : 0));
  buffer_.append(reinterpret_cast<const char*>(&header), sizeof header).append(key);
  if (value) buffer_.append(reinterpret_cast<const char*>(value->bytes().data()), value->size());
}

void Journal::for_each_saved(const std::function<void(const Saved&)>& visit) const {
  for (std::size_t position = 0; position < file_bytes_ + buffer_.size();) {
    SavedHeader header{};
    read(position, sizeof header).copy(reinterpret_cast<char*>(&header), sizeof header);
    Saved saved{read(position, header.key_bytes), std::nullopt, header.type};
    if (header.value_bytes != SavedHeader::kAbsent)
      saved.bytes = read(position, header.value_bytes);
    // A key that the bus has forgotten was erased, and most likely by us.
    const std::optional<LastWrite> last = bus_.last_write(saved.key);
    if (!last || last->writer == bus_.writer_id()) visit(saved);
  }
}

void Journal::restore(const Saved& saved) {
  const auto put = [&] {
    if (saved.type == nullptr) return bus_.put(saved.key, *saved.bytes);
    return bus_.put_as(saved.key, *saved.type, bytes_of(*saved.bytes));
  };
  try {
    put();
  } catch (const Error& error) {
    // The value that is there may have another type, or the only room.
    if (error.code() != Errc::full && error.code() != Errc::type_mismatch) throw;
    bus_.erase(saved.key);
    put();
  }
}

// What frees room goes first.
void Journal::undo() {
  const auto is_smaller = [this](const Saved& saved) {
    const std::optional<Value> now = bus_.get(saved.key);
    return now && saved.bytes->size() < now->size();
  };
  for_each_saved([this](const Saved& saved) {
    if (!saved.bytes) bus_.erase(saved.key);
  });
  for_each_saved([&](const Saved& saved) {
    if (saved.bytes && is_smaller(saved)) restore(saved);
  });
  for_each_saved([&](const Saved& saved) {
    if (saved.bytes && !is_in_place(saved)) restore(saved);
  });
}

bool Journal::is_in_place(const Saved& saved) {
  const std::optional<Value> now = bus_.get(saved.key);
  return now && schemas_.find(*now) == saved.type &&
         std::ranges::equal(now->bytes(), bytes_of(*saved.bytes));
}

}  // namespace latchbus::tools::cli
