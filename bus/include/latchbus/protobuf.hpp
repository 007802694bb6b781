// Makes protobuf's generated classes types of a bus. Link with libprotobuf.
//
//   bus.publisher<robot::Goal>("goal").publish(goal);
//   robot::Goal last = bus.get("goal")->as<robot::Goal>();
//
// Include it before a message class is first given to latchbus.
#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/message.h>

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <utility>

#include <latchbus/bus.hpp>
#include <latchbus/detail/variable_size.hpp>

namespace latchbus {

/// A generated class. One for the lite runtime has no descriptor, and so is none.
template <class T>
concept ProtobufMessage =
    std::derived_from<T, google::protobuf::Message> && requires { T::descriptor(); };

namespace detail {

/// Each file comes after those that it imports, as protoc writes them.
inline void add_proto_file(const google::protobuf::FileDescriptor& file,
                           std::set<const google::protobuf::FileDescriptor*>& added,
                           google::protobuf::FileDescriptorSet& set) {
  if (!added.insert(&file).second) return;
  for (int index = 0; index < file.dependency_count(); ++index) {
    add_proto_file(*file.dependency(index), added, set);
  }
  file.CopyTo(set.add_file());
}

inline void parse_protobuf(std::span<const std::byte> bytes, google::protobuf::Message& message) {
  if (!message.ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      !message.IsInitialized()) {
    throw Error(Errc::type_mismatch, "the value is not a well-formed " +
                                         std::string(message.GetTypeName()) +
                                         ", or lacks a required field");
  }
}

}  // namespace detail

/// For `put_as` and `publisher_as`, with a type that is known only at run time.
inline Schema protobuf_schema(const google::protobuf::Descriptor& type) {
  google::protobuf::FileDescriptorSet set;
  std::set<const google::protobuf::FileDescriptor*> added;
  detail::add_proto_file(*type.file(), added, set);
  return encoded_schema(std::string(type.full_name()),
                        {"protobuf", "protobuf", set.SerializeAsString()});
}

template <ProtobufMessage T>
struct detail::MessageTraits<T> {
  static Schema schema() { return protobuf_schema(*T::descriptor()); }

  static std::size_t size(const T& message) {
    if (!message.IsInitialized()) {
      throw Error(Errc::invalid_argument, "the " + std::string(message.GetTypeName()) +
                                              " lacks the required " +
                                              message.InitializationErrorString());
    }
    return message.ByteSizeLong();
  }
  /// The message keeps the sizes that `size` has just found.
  static void write(const T& message, std::span<std::byte> bytes) noexcept {
    message.SerializeWithCachedSizesToArray(reinterpret_cast<std::uint8_t*>(bytes.data()));
  }
  static T copy(std::span<const std::byte> bytes) {
    T message;
    parse_protobuf(bytes, message);
    return message;
  }
};

/// Like `as`, for a `Value` or an `UpdateView`, but reuses the memory that `message` has.
template <ProtobufMessage T>
void parse_into(const auto& value, T& message) {
  detail::require_type(summarise(value), *detail::type_info<T>());
  detail::parse_protobuf(value.bytes(), message);
}

/// A large message is serialised straight into a loan. A small one is copied to its readers anyway,
/// so it goes by way of the stack. One that lacks a required field is `Errc::invalid_argument`.
template <ProtobufMessage T>
class Publisher<T> : public detail::VariablePublisher<T> {
 public:
  Seq publish(const T& message) {
    const std::size_t size = Traits::size(message);
    if (Small small; size <= small.size()) {
      return this->core().publish(written(message, {small.data(), size}));
    }
    Loan loan = this->core().loan(size);
    Traits::write(message, loan.bytes());
    return this->core().publish(loan);
  }

  Result<Seq> try_publish(const T& message) noexcept {
    if (!message.IsInitialized()) return Errc::invalid_argument;
    const std::size_t size = message.ByteSizeLong();
    if (Small small; size <= small.size()) {
      return this->core().try_publish(written(message, {small.data(), size}));
    }
    Result<Loan> loan = this->core().try_loan(size);
    if (!loan) return loan.error();
    Traits::write(message, loan->bytes());
    return this->core().try_publish(*loan);
  }

 private:
  friend class Bus;
  using Traits = detail::MessageTraits<T>;
  using Small = std::array<std::byte, kMaxCopiedBytes>;

  explicit Publisher(detail::PublisherCore core) noexcept
      : detail::VariablePublisher<T>(std::move(core)) {}

  static std::span<const std::byte> written(const T& message, std::span<std::byte> bytes) noexcept {
    Traits::write(message, bytes);
    return bytes;
  }
};

}  // namespace latchbus
