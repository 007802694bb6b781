// The encoding of a diff, which docs/diff-format.md describes.
//
// Edits only move forward through the base, so a target is never larger than its base and its diff
// together. No size that a diff merely claims is ever allocated.
#include <latchbus/diff.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include <latchbus/error.hpp>

#include "data/diff_search.hpp"

namespace latchbus {
namespace {

using Bytes = std::span<const std::byte>;

constexpr std::array kMagic{std::byte{'L'}, std::byte{'B'}, std::byte{'D'}};
constexpr std::byte kFormatVersion{1};
constexpr std::size_t kHashBytes = sizeof(Hash);
/// Keeping this few bytes between two edits takes no less room than sending them again.
constexpr std::size_t kMaxMergedGap = 3;
/// The most that three numbers take.
constexpr std::size_t kMaxEditHeadBytes = 30;

struct Header {
  Hash base_hash = 0;
  Hash target_hash = 0;
  std::size_t base_size = 0;
  std::size_t target_size = 0;
};

class Encoder {
 public:
  Encoder(const Header& header, Bytes target)
      : target_(target), encoded_(kMagic.begin(), kMagic.end()) {
    encoded_.push_back(kFormatVersion);
    write_hash(header.base_hash);
    write_hash(header.target_hash);
    write_number(header.base_size);
    write_number(header.target_size);
    header_size_ = encoded_.size();
  }

  void add(const Diff::Edit& edit) {
    if (open_ && edit.base_offset - (open_->base_offset + open_->removed) <= kMaxMergedGap) {
      open_->removed = edit.base_offset + edit.removed - open_->base_offset;
      open_->inserted = edit.target_offset + edit.inserted - open_->target_offset;
      return;
    }
    if (open_) write_edit(*open_);
    open_ = edit;
  }

  std::vector<std::byte> finish(std::size_t base_size) && {
    if (open_) write_edit(*open_);
    if (encoded_.size() - header_size_ > target_.size() + kMaxEditHeadBytes) {
      encoded_.resize(header_size_);
      base_offset_ = 0;
      write_edit({0, base_size, 0, target_.size()});
    }
    write_hash(hash_of(encoded_));
    return std::move(encoded_);
  }

 private:
  void write_edit(const Diff::Edit& edit) {
    write_number(edit.base_offset - base_offset_);
    write_number(edit.removed);
    write_number(edit.inserted);
    const Bytes inserted = target_.subspan(edit.target_offset, edit.inserted);
    encoded_.insert(encoded_.end(), inserted.begin(), inserted.end());
    base_offset_ = edit.base_offset + edit.removed;
  }

  void write_hash(Hash hash) {
    for (std::size_t index = 0; index < kHashBytes; ++index) {
      encoded_.push_back(static_cast<std::byte>(hash >> (8 * index)));
    }
  }

  void write_number(std::size_t number) {
    for (; number >= 0x80; number >>= 7) encoded_.push_back(static_cast<std::byte>(number | 0x80));
    encoded_.push_back(static_cast<std::byte>(number));
  }

  Bytes target_;
  std::vector<std::byte> encoded_;
  std::size_t header_size_ = 0;
  std::size_t base_offset_ = 0;
  std::optional<Diff::Edit> open_;  // Held back, in case the next edit is close enough to join it.
};

[[noreturn]] void reject(std::size_t offset, const std::string& fault) {
  throw Error(Errc::invalid_argument,
              "malformed diff at byte " + std::to_string(offset) + ": " + fault);
}

/// Reads a diff from front to back, checking each part against what came before.
class Decoder {
 public:
  explicit Decoder(Bytes encoded) : encoded_(encoded) {
    for (const std::byte expected : kMagic) {
      if (take(1, "the signature")[0] != expected) reject(offset_ - 1, "a diff starts with 'LBD'");
    }
    if (const std::byte version = take(1, "the version")[0]; version != kFormatVersion) {
      reject(offset_ - 1, "its format is version " + std::to_string(std::to_integer<int>(version)) +
                              ", and this library reads version " +
                              std::to_string(std::to_integer<int>(kFormatVersion)));
    }
    header_.base_hash = read_hash("the base's hash");
    header_.target_hash = read_hash("the target's hash");
    header_.base_size = read_number("the base's size", kAnySize);
    header_.target_size = read_number("the target's size", kAnySize);
  }

  [[nodiscard]] const Header& header() const { return header_; }

  /// Calls `visit(edit, inserted_bytes)` for each edit.
  void read_edits(const auto& visit) {
    std::size_t base_left = header_.base_size;
    std::size_t target_left = header_.target_size;
    while (encoded_.size() - offset_ > kHashBytes) {
      const std::size_t start = offset_;
      const std::size_t kept = read_number("the count to keep", std::min(base_left, target_left));
      const std::size_t removed = read_number("the count to remove", base_left - kept);
      const std::size_t inserted = read_number("the count to insert", target_left - kept);
      if (removed == 0 && inserted == 0) reject(start, "the edit changes nothing");
      visit(Diff::Edit{header_.base_size - base_left + kept, removed,
                       header_.target_size - target_left + kept, inserted},
            take(inserted, "the inserted bytes"));
      base_left -= kept + removed;
      target_left -= kept + inserted;
    }
    if (base_left != target_left) {
      reject(offset_, "the edits end with " + std::to_string(base_left) +
                          " bytes of the base left for " + std::to_string(target_left) +
                          " of the target");
    }
  }

  void read_checksum() {
    const std::size_t start = offset_;
    if (read_hash("the checksum") != hash_of(encoded_.first(start))) {
      reject(start, "the checksum does not match the bytes before it");
    }
  }

 private:
  static constexpr std::size_t kAnySize = std::numeric_limits<std::size_t>::max();

  Bytes take(std::size_t count, const char* part) {
    if (count > encoded_.size() - offset_) {
      reject(encoded_.size(), std::string("it is cut short in ") + part);
    }
    offset_ += count;
    return encoded_.subspan(offset_ - count, count);
  }

  Hash read_hash(const char* part) {
    const Bytes bytes = take(kHashBytes, part);
    Hash hash = 0;
    for (std::size_t index = 0; index < kHashBytes; ++index) {
      hash |= std::to_integer<Hash>(bytes[index]) << (8 * index);
    }
    return hash;
  }

  std::size_t read_number(const char* part, std::size_t limit) {
    const std::size_t start = offset_;
    std::uint64_t number = 0;
    for (unsigned shift = 0; shift < 63; shift += 7) {
      const auto byte = std::to_integer<std::uint64_t>(take(1, part)[0]);
      number |= (byte & 0x7F) << shift;
      if (byte >= 0x80) continue;
      if (number > limit) {
        reject(start, std::string(part) + " is " + std::to_string(number) + ", but only " +
                          std::to_string(limit) + " bytes are left");
      }
      return number;
    }
    reject(start, std::string(part) + " is longer than 9 bytes");
  }

  Bytes encoded_;
  std::size_t offset_ = 0;
  Header header_;
};

std::string describe(std::size_t size, Hash hash) {
  std::string digits(2 * kHashBytes, '0');
  for (auto digit = digits.rbegin(); hash != 0; ++digit, hash >>= 4) {
    *digit = "0123456789abcdef"[hash & 0xF];
  }
  return std::to_string(size) + " bytes with hash " + digits;
}

}  // namespace

Diff Diff::between(Bytes base, Bytes target) {
  Encoder encoder({hash_of(base), hash_of(target), base.size(), target.size()}, target);
  detail::find_edits(base, target, [&](const Edit& edit) { encoder.add(edit); });
  return Diff(std::move(encoder).finish(base.size()));
}

Diff Diff::from_bytes(Bytes encoded) {
  Decoder decoder(encoded);
  decoder.read_edits([](const Edit& /*edit*/, Bytes /*inserted*/) {});
  decoder.read_checksum();
  return Diff({encoded.begin(), encoded.end()});
}

std::vector<std::byte> Diff::apply(Bytes base) const {
  Decoder decoder(encoded_);
  const Header& header = decoder.header();
  if (const Hash hash = hash_of(base);
      base.size() != header.base_size || hash != header.base_hash) {
    throw Error(Errc::conflict, "the diff was made from " +
                                    describe(header.base_size, header.base_hash) + ", not from " +
                                    describe(base.size(), hash) +
                                    ". Apply it to that version, or fetch the whole value");
  }
  std::vector<std::byte> target;
  target.reserve(header.target_size);
  const auto append = [&](Bytes bytes) { target.insert(target.end(), bytes.begin(), bytes.end()); };
  std::size_t base_offset = 0;
  decoder.read_edits([&](const Edit& edit, Bytes inserted) {
    append(base.subspan(base_offset, edit.base_offset - base_offset));
    append(inserted);
    base_offset = edit.base_offset + edit.removed;
  });
  append(base.subspan(base_offset));
  if (const Hash hash = hash_of(target); hash != header.target_hash) {
    reject(kMagic.size() + sizeof kFormatVersion + kHashBytes,
           "it promises " + describe(header.target_size, header.target_hash) +
               ", but its edits give " + describe(target.size(), hash));
  }
  return target;
}

std::vector<Diff::Edit> Diff::edits() const {
  std::vector<Edit> edits;
  Decoder(encoded_).read_edits(
      [&](const Edit& edit, Bytes /*inserted*/) { edits.push_back(edit); });
  return edits;
}

Hash Diff::base_hash() const { return Decoder(encoded_).header().base_hash; }

Hash Diff::target_hash() const { return Decoder(encoded_).header().target_hash; }

}  // namespace latchbus
