#include "keys/key.hpp"

namespace latchbus::detail {

bool Key::copy_name(KeyName& into) const noexcept {
  for (;;) {
    const NamePlace place = name_place();
    if (place.block != 0 && !exists()) return false;
    into.size = place.size;
    load_words(into.bytes.data(), place.bytes, place.size);
    if (has_extension_at(place.block)) return exists();
  }
}

Seq Key::decided_seq(const Segment& segment, const KeyCell& cell) noexcept {
  for (;;) {
    const std::uint64_t word = cell.seq.load();  // [commit]
    if (word >> kSeqBits == 0) return word;
    // If the key is gone the word is garbage, which must not lead out of the header.
    const Word& decision = *segment.at_offset<Word>((word >> kSeqBits) * 64 % sizeof(Header));
    // [decision] No value of it recurs, so these three loads are as of the one in the middle.
    const std::uint64_t decided = decision.load();
    if (cell.seq.load() == word && decision.load() == decided)
      return word % bit(kSeqBits) + decided % 2;
  }
}

Hash known_hash(const Segment& segment, const Version& version) noexcept {
  if (!version.present()) return 0;
  if (version.form == Form::embedded) {
    return hash_of(std::as_bytes(std::span(version.data)).first(version.size()));
  }
  ValueHeader& header = *segment.at<ValueHeader>(version.block());
  if (version.form == Form::held) return header.hash.load(kRelaxed);
  // No hold protects these bytes, so no reader may leave a hash in their block.
  alignas(8) std::array<std::byte, kMaxCopiedBytes> copy;
  const std::size_t size = std::min(version.size(), kMaxCopiedBytes);
  load_words(copy.data(), header.bytes(), size);
  return hash_of(std::span(copy).first(size));
}

Hash hash_in_place(ValueHeader& header, std::size_t size) noexcept {
  Hash hash = header.hash.load(kRelaxed);
  if (hash == 0) {
    // Any readers that race here store the same number.
    hash = hash_of({header.bytes(), size});
    header.hash.store(hash, kRelaxed);
  }
  return hash;
}

}  // namespace latchbus::detail
