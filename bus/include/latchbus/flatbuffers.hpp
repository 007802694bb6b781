// Makes a table of FlatBuffers a type of a bus. It needs that library's headers alone, and the
// binary schema that `flatc --cpp --bfbs-gen-embed` generates.
//
//   using GoalBuffer = Flatbuffer<robot::Goal, robot::GoalBinarySchema>;
//   bus.publisher<GoalBuffer>("goal").publish(builder, robot::CreateGoal(builder, 1.5));
//   const robot::Goal* goal = value.view<GoalBuffer>();
//
// A buffer is verified each time that it is viewed, which takes time by its tables and strings, and
// none by its numbers and structs. One that fails is `Errc::type_mismatch`.
#pragma once

#include <flatbuffers/flatbuffers.h>
#include <flatbuffers/reflection_generated.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include <latchbus/bus.hpp>
#include <latchbus/detail/variable_size.hpp>

namespace latchbus {
namespace detail {

template <class Root>
bool is_flatbuffer_of(std::span<const std::byte> bytes) noexcept {
  if (bytes.size() > kMaxValueBytes) return false;
  // The verifier's own limit of a million tables would refuse a large buffer that is sound.
  constexpr flatbuffers::uoffset_t kMaxDepth = 64;
  const auto max_tables = static_cast<flatbuffers::uoffset_t>(1'000'000 + bytes.size() / 4);
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size(),
                                 kMaxDepth, max_tables);
  return verifier.VerifyBuffer<Root>(nullptr);
}

/// Such as "robot.Goal".
template <class Root>
std::string flatbuffer_name() {
  std::string name = type_name<Root>();
  for (std::size_t at = 0; (at = name.find("::", at)) != std::string::npos;) {
    name.erase(at, 1)[at] = '.';
  }
  return name;
}

template <class Root>
const Root* verified_root(std::span<const std::byte> bytes) {
  if (!is_flatbuffer_of<Root>(bytes)) {
    throw Error(Errc::type_mismatch, "the value is not a well-formed " + flatbuffer_name<Root>());
  }
  return flatbuffers::GetRoot<Root>(bytes.data());
}

inline std::span<const std::byte> finished_bytes(const flatbuffers::FlatBufferBuilder& builder) {
  if (builder.GetSize() == 0) return {};  // It may have no memory yet.
  return {reinterpret_cast<const std::byte*>(builder.GetCurrentBufferPointer()), builder.GetSize()};
}

}  // namespace detail

/// A buffer that has been verified. This one owns a copy. A `Reader`'s holds its value in place.
template <class Root, class BinarySchema = typename Root::BinarySchema,
          class Storage = detail::OwnedBytes>
class Flatbuffer {
 public:
  /// Finishes the builder.
  Flatbuffer(flatbuffers::FlatBufferBuilder& builder, flatbuffers::Offset<Root> root)
      : Flatbuffer(detail::MessageTraits<Flatbuffer>::finish(builder, root)) {}
  explicit Flatbuffer(std::span<const std::byte> bytes) : storage_(bytes) {
    detail::verified_root<Root>(this->bytes());
  }

  /// Good while this object stays put.
  [[nodiscard]] const Root* get() const noexcept {
    return flatbuffers::GetRoot<Root>(bytes().data());
  }
  const Root* operator->() const noexcept { return get(); }
  const Root& operator*() const noexcept { return *get(); }
  [[nodiscard]] std::span<const std::byte> bytes() const noexcept { return storage_.bytes(); }

 private:
  friend struct detail::MessageTraits<Flatbuffer<Root, BinarySchema>>;
  Flatbuffer(std::in_place_t /*verified*/, Storage storage) : storage_(std::move(storage)) {}

  Storage storage_;
};

template <class Root, class BinarySchema>
struct detail::MessageTraits<Flatbuffer<Root, BinarySchema>> {
  using Buffer = Flatbuffer<Root, BinarySchema>;
  static constexpr std::size_t kAlignment = alignof(std::uint64_t);

  static Schema schema() {
    std::string name = flatbuffer_name<Root>();
    if (embedded().objects()->LookupByKey(name.c_str()) == nullptr) {
      throw Error(Errc::invalid_argument, type_name<BinarySchema>() + " has no table " + name);
    }
    return encoded_schema(std::move(name), {"flatbuffer",
                                            "flatbuffer",
                                            {reinterpret_cast<const char*>(BinarySchema::data()),
                                             BinarySchema::size()}});
  }

  static std::size_t size(const Buffer& buffer) noexcept { return buffer.bytes().size(); }
  static void write(const Buffer& buffer, std::span<std::byte> bytes) noexcept {
    std::ranges::copy(buffer.bytes(), bytes.begin());
  }
  static Buffer copy(std::span<const std::byte> bytes) { return Buffer(bytes); }
  static const Root* view(std::span<const std::byte> bytes) { return verified_root<Root>(bytes); }
  static Flatbuffer<Root, BinarySchema, Value> hold(Value value) {
    static_cast<void>(value.view<Buffer>());
    return {std::in_place, std::move(value)};
  }

  /// Adds the schema's `file_identifier`, if this is its `root_type`.
  static std::span<const std::byte> finish(flatbuffers::FlatBufferBuilder& builder,
                                           flatbuffers::Offset<Root> root) {
    const flatbuffers::String* const identifier = embedded().file_ident();
    const reflection::Object* const root_type = embedded().root_table();
    const bool is_identified = identifier != nullptr && identifier->size() != 0 &&
                               root_type != nullptr &&
                               root_type->name()->string_view() == type_info<Buffer>()->schema.name;
    builder.Finish(root, is_identified ? identifier->c_str() : nullptr);
    return finished_bytes(builder);
  }

 private:
  static const reflection::Schema& embedded() {
    return *reflection::GetSchema(BinarySchema::data());
  }
};

/// A FlatBuffer is built from its end, so it is copied once, from its builder into the bus.
template <class Root, class BinarySchema>
class Publisher<Flatbuffer<Root, BinarySchema>>
    : public detail::VariablePublisher<Flatbuffer<Root, BinarySchema>> {
  using Buffer = Flatbuffer<Root, BinarySchema>;

 public:
  /// Finishes the builder, and publishes its buffer. `Clear` the builder to use it again.
  Seq publish(flatbuffers::FlatBufferBuilder& builder, flatbuffers::Offset<Root> root) {
    return this->core().publish(detail::MessageTraits<Buffer>::finish(builder, root));
  }

  /// For a builder that is finished already. Its buffer is verified first.
  Seq publish(const flatbuffers::FlatBufferBuilder& builder) {
    detail::verified_root<Root>(detail::finished_bytes(builder));
    return this->core().publish(detail::finished_bytes(builder));
  }
  Result<Seq> try_publish(const flatbuffers::FlatBufferBuilder& builder) noexcept {
    if (!detail::is_flatbuffer_of<Root>(detail::finished_bytes(builder)))
      return Errc::type_mismatch;
    return this->core().try_publish(detail::finished_bytes(builder));
  }

  template <class Storage>
  Seq publish(const Flatbuffer<Root, BinarySchema, Storage>& buffer) {
    return this->core().publish(buffer.bytes());
  }
  template <class Storage>
  Result<Seq> try_publish(const Flatbuffer<Root, BinarySchema, Storage>& buffer) noexcept {
    return this->core().try_publish(buffer.bytes());
  }

 private:
  friend class Bus;
  explicit Publisher(detail::PublisherCore core) noexcept
      : detail::VariablePublisher<Buffer>(std::move(core)) {}
};

}  // namespace latchbus
