// What group publishers and readers are inside, whatever their types. Nothing here is promised.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include <latchbus/describe.hpp>
#include <latchbus/detail/outgoing.hpp>
#include <latchbus/detail/reader_core.hpp>
#include <latchbus/error.hpp>
#include <latchbus/export.hpp>
#include <latchbus/options.hpp>
#include <latchbus/value.hpp>

namespace latchbus::detail {

struct GroupMember {
  std::string_view key;
  const TypeInfo* type;  ///< Null for bytes.
};

class LATCHBUS_API GroupPublisherCore {
 public:
  GroupPublisherCore(const std::shared_ptr<Context>& bus, std::span<const GroupMember> members,
                     const PublisherOptions& options);
  GroupPublisherCore(GroupPublisherCore&&) noexcept;
  GroupPublisherCore& operator=(GroupPublisherCore&&) noexcept;
  ~GroupPublisherCore();

  Seq publish(std::span<const Outgoing> values);
  Result<Seq> try_publish(std::span<const Outgoing> values) noexcept;
  Seq publish(std::span<const std::span<const std::byte>> values);
  Result<Seq> try_publish(std::span<const std::span<const std::byte>> values) noexcept;
  [[nodiscard]] std::size_t size() const noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

class LATCHBUS_API GroupReaderCore {
 public:
  struct Copy : ReaderCore::Copy {
    Tripwires wires;
  };

  GroupReaderCore(const std::shared_ptr<Context>& bus, std::span<const GroupMember> members);
  GroupReaderCore(GroupReaderCore&&) noexcept;
  GroupReaderCore& operator=(GroupReaderCore&&) noexcept;
  ~GroupReaderCore();

  void read(std::span<std::optional<Value>> into);
  /// For types that all fit. Null unless each key has a value of its type.
  template <std::size_t... Index>
  const Copy* copies(std::index_sequence<Index...> /*all*/) {
    if (copies_ != nullptr && (copies_[Index].wires.are_untouched() && ...)) [[likely]]
      return copies_;
    return refresh() ? copies_ : nullptr;
  }
  [[nodiscard]] std::size_t size() const noexcept;

 private:
  bool refresh();

  struct State;
  std::unique_ptr<State> state_;
  Copy* copies_ = nullptr;
};

}  // namespace latchbus::detail
