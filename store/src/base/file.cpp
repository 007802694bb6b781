#include "base/file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include <boost/interprocess/mapped_region.hpp>

#include "base/messages.hpp"
#include "base/pages.hpp"
#include "base/shared_memory.hpp"

namespace latchbus::detail {
namespace {

namespace interprocess = boost::interprocess;

/// What `mapped_region` needs. Boost's `file_mapping` would open the path again, following links.
struct Mappable {
  int descriptor;

  [[nodiscard]] interprocess::mapping_handle_t get_mapping_handle() const {
    return {descriptor, false};
  }
};

/// Free address space in which a file's huge pages can be mapped as such, or null.
void* aligned_place_for(std::size_t size) {
  const std::size_t huge_page = huge_page_bytes();
  if (huge_page == 0 || size < huge_page) return nullptr;
  const std::size_t span = size + huge_page;
  void* const found =
      mmap(nullptr, span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (found == MAP_FAILED) return nullptr;
  munmap(found, span);
  return reinterpret_cast<void*>(round_up(reinterpret_cast<std::uintptr_t>(found), huge_page));
}

std::unique_ptr<interprocess::mapped_region> map(const File& file, std::size_t size) {
  const auto map_at = [&](void* place) {
    return std::make_unique<interprocess::mapped_region>(Mappable{file.descriptor()},
                                                         interprocess::read_write, 0, size, place);
  };
  try {
    return map_at(aligned_place_for(size));
  } catch (const interprocess::interprocess_exception&) {
    return map_at(nullptr);  // Another thread took the place first.
  }
}

/// A daemon may have closed its standard streams, and must not then print into the bus.
int above_standard_streams(int descriptor) {
  if (descriptor < 0 || descriptor > STDERR_FILENO) return descriptor;
  const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  ::close(descriptor);
  return moved;
}

}  // namespace

File::File(int descriptor) noexcept : descriptor_(above_standard_streams(descriptor)) {
  if (descriptor_ < 0) return;
  const struct stat found = status();
  device_ = found.st_dev;
  inode_ = found.st_ino;
}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(device_, other.device_);
  std::swap(inode_, other.inode_);
  return *this;
}

struct stat File::status() const noexcept {
  struct stat found{};
  // Once a file's times have been asked for, the kernel stamps its next write finely, and the sync
  // after that must write the inode too. So they are left out, where the kernel allows.
  constexpr unsigned kWanted = STATX_BASIC_STATS & ~(STATX_ATIME | STATX_MTIME | STATX_CTIME);
  struct statx fields{};
  if (descriptor_ < 0 || statx(descriptor_, "", AT_EMPTY_PATH, kWanted, &fields) != 0) {
    fstat(descriptor_, &found);
    return found;
  }
  found.st_dev = makedev(fields.stx_dev_major, fields.stx_dev_minor);
  found.st_ino = fields.stx_ino;
  found.st_mode = fields.stx_mode;
  found.st_nlink = fields.stx_nlink;
  found.st_uid = fields.stx_uid;
  found.st_gid = fields.stx_gid;
  found.st_size = static_cast<off_t>(fields.stx_size);
  found.st_blocks = static_cast<blkcnt_t>(fields.stx_blocks);
  return found;
}

bool File::is_ours() const noexcept { return descriptor_ >= 0 && is(status()); }

bool File::was_deleted() const noexcept {
  const struct stat found = status();
  return is(found) && found.st_nlink == 0;
}

int File::grow(std::uint64_t from, std::uint64_t size) const noexcept {
  if (!is_ours()) return EBADF;
  // Past this limit the kernel would raise SIGXFSZ.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) return EFBIG;

  // A signal undoes a whole call, so under a fast timer only small steps ever finish.
  std::uint64_t step = std::uint64_t{64} << 20;
  while (from < size) {
    const std::uint64_t length = std::min(step, size - from);
    if (fallocate(descriptor_, 0, static_cast<off_t>(from), static_cast<off_t>(length)) == 0) {
      from += length;
    } else if (errno == EINTR) {
      step = std::max<std::uint64_t>(step / 8, page_bytes());
    } else {
      return errno;
    }
  }
  return 0;
}

int File::punch(std::uint64_t from, std::uint64_t to) const noexcept {
  if (!is_ours()) return EBADF;
  while (fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                   static_cast<off_t>(from), static_cast<off_t>(to - from)) != 0) {
    if (errno != EINTR) return errno;
  }
  return 0;
}

int File::list(std::vector<std::string>& names) const {
  alignas(dirent64) std::array<char, 8192> buffer;
  for (;;) {
    const ssize_t filled = getdents64(descriptor_, buffer.data(), buffer.size());
    if (filled <= 0) return filled < 0 ? errno : 0;
    for (const char* next = buffer.data(); next < buffer.data() + filled;) {
      const std::string_view name = next + offsetof(dirent64, d_name);
      if (name != "." && name != "..") names.emplace_back(name);
      next += reinterpret_cast<const dirent64*>(next)->d_reclen;
    }
  }
}

void File::close() noexcept {
  if (is_ours()) ::close(descriptor_);
  descriptor_ = -1;
}

Mapping::Mapping(const File& file, std::size_t size) {
  try {
    region_ = map(file, size);
  } catch (const interprocess::interprocess_exception& error) {
    const std::string action = join("map ", in_units(size), " of the bus");
    if (error.get_native_error() == ENOMEM) {
      fail(Errc::limit, "cannot ", action,
           ": raise the address space limit (ulimit -v), or create the bus with a lower capacity");
    }
    if (error.get_native_error() == EAGAIN) {
      fail(Errc::limit, "cannot ", action, " under mlockall: raise the locked memory limit ",
           "(ulimit -l), or create the bus with a lower capacity");
    }
    fail_system(error.get_native_error(), action);
  }
  base_ = static_cast<std::byte*>(region_->get_address());
}

Mapping::~Mapping() = default;

int Mapping::prefer_huge_pages(std::size_t from, std::size_t to) const noexcept {
  constexpr int kCollapse = 25;  // MADV_COLLAPSE, of Linux 6.1, which glibc 2.36 does not name.
  const PageRange pages = whole_pages({from, to}, huge_page_bytes());
  return pages.size() == 0 || madvise(base_ + pages.from, pages.size(), kCollapse) == 0 ? 0 : errno;
}

int Mapping::lock(std::size_t from, std::size_t to) const noexcept {
  // Not the C library's call, which sanitizers turn into nothing.
  return syscall(SYS_mlock, base_ + from, to - from) == 0 ? 0 : errno;
}

bool Mapping::prepare_for_writing(std::size_t from, std::size_t to) const noexcept {
  from -= from % page_bytes();
  // Other errors, as from a kernel before 5.14, only leave the pages to be faulted in one by one.
  return from >= to || madvise(base_ + from, to - from, MADV_POPULATE_WRITE) == 0 ||
         errno != EFAULT;
}

void Mapping::set_read_ahead(bool is_on) const noexcept {
  madvise(base_, region_->get_size(), is_on ? MADV_NORMAL : MADV_RANDOM);
}

void Mapping::populate(std::size_t from, std::size_t to) const noexcept {
  const std::size_t page = page_bytes();
  from -= from % page;
  if (madvise(base_ + from, to - from, MADV_POPULATE_WRITE) == 0 || errno != EINVAL) return;
  // Before Linux 5.14. On tmpfs a read maps the page for writing too.
  for (std::size_t offset = from; offset < to; offset += page) {
    static_cast<void>(*static_cast<const volatile std::byte*>(base_ + offset));
  }
}

}  // namespace latchbus::detail
