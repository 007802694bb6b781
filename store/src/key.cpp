#include "key.hpp"

namespace latchbus::detail {

bool Key::copy_name(KeyName& into) const noexcept {
  const NamePlace place = name_place();
  if (place.block != 0 && !exists()) return false;
  into.size = place.size;
  load_words(into.bytes.data(), place.bytes, place.size);
  return exists();
}

Hash known_hash(const Segment& segment, const Version& version) noexcept {
  if (!version.present()) return 0;
  if (version.form == Form::embedded) {
    return hash_of(std::as_bytes(std::span(version.data)).first(version.small_size));
  }
  return segment.at<ValueHeader>(version.block())->hash.load(kRelaxed);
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
