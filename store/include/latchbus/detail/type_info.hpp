// What typed handles learn about a type at compile time. Nothing here is promised.
#pragma once

#include <cxxabi.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <latchbus/detail/reflect/aggregate.hpp>
#include <latchbus/detail/reflect/enumerators.hpp>
#include <latchbus/detail/reflect/plain.hpp>
#include <latchbus/detail/reflect/signature.hpp>
#include <latchbus/export.hpp>
#include <latchbus/schema.hpp>

/// As an argument, it makes the compiler look for a function in the global namespace too.
struct LatchbusGlobal {};

namespace latchbus::detail {

// Kinds of type -----------------------------------------------------------------------------------

/// Specialised for each type whose values vary in size, with these static members:
///
///   Schema schema();
///   std::size_t size(const T&);
///   void write(const T&, std::span<std::byte>);
///   T copy(std::span<const std::byte>);      // For `as`. It throws if the bytes are malformed.
///   auto view(std::span<const std::byte>);   // For `view`, with `kAlignment`. Optional.
///   auto hold(Value);                        // For a `Reader`, in place of a copy. Optional.
template <class T>
struct MessageTraits {};

template <class T>
concept VariableSize = requires { MessageTraits<T>::schema(); };

template <class T>
concept Evolving = requires(const T* type) { latchbus_evolves(type, LatchbusGlobal{}); };

template <class T>
constexpr bool check_evolving() {
  static_assert(
      Evolving<T>,
      "write LATCHBUS_EVOLVES before the struct's first use, in the struct's namespace or "
      "outside any");
  static_assert(reflect::Listed<T> || reflect::Transparent<T>,
                "the fields of a struct that evolves need names: write LATCHBUS_DESCRIBE first");
  static_assert(std::is_default_constructible_v<T>, "a struct that evolves needs default values");
  return true;
}

// Names -------------------------------------------------------------------------------------------

/// The name of `T*` in the Itanium ABI. Every compiler must give the same, unlike in a signature.
template <class T>
const char* mangled_pointer_name() {
#if defined(__cpp_rtti)
  return typeid(T*).name();
#elif defined(__cpp_exceptions)
  try {
    throw static_cast<T*>(nullptr);  // What is thrown has a name even with -fno-rtti.
  } catch (...) {
    return abi::__cxa_current_exception_type()->name();
  }
#else
  return nullptr;
#endif
}

/// Cuts a type's name out of `signature_naming`'s result, as this compiler spells it.
LATCHBUS_API std::string type_name_in(std::string_view signature);
/// A type's name as every compiler spells it. The signature serves if there is no mangled name.
LATCHBUS_API std::string type_name_from(const char* mangled_pointer, std::string_view signature);
/// Such as "ms", or "1/30 s".
LATCHBUS_API std::string unit_of_seconds(std::intmax_t numerator, std::intmax_t denominator);

template <class T>
std::string type_name() {
  return type_name_from(mangled_pointer_name<std::remove_cv_t<T>>(),
                        reflect::signature_naming<T>());
}

// Fields ------------------------------------------------------------------------------------------

template <class T>
constexpr FieldKind kind_of() {
  if (std::is_same_v<T, bool>) return FieldKind::boolean;
  if (std::is_same_v<T, char>) return FieldKind::character;
  if (std::is_floating_point_v<T>) return FieldKind::floating;
  if (std::is_unsigned_v<T>) return FieldKind::unsigned_integer;
  return std::is_integral_v<T> ? FieldKind::signed_integer : FieldKind::opaque;
}

template <class Whole>
void describe_type(Field& field);

template <auto... Name, class... T>
void describe_members(Field& parent, const reflect::Members<reflect::Member<Name, T>...>& members,
                      bool listed) {
  const auto add = [&]<auto MemberName, class Type>(reflect::Member<MemberName, Type> member) {
    if constexpr (reflect::Sized<Type>) {
      if (reflect::Hollow<Type> && !listed) return;
      Field& field = parent.fields.emplace_back();
      field.name.append(MemberName.text);  // g++ 12 gives a false -Wrestrict for an assignment.
      field.offset = member.offset;
      describe_type<Type>(field);
    }
  };
  (add(reflect::Member<Name, T>(members)), ...);
  if (!parent.fields.empty()) parent.kind = FieldKind::structure;
}

template <class T>
void describe_element(Field& field, std::type_identity<T> /*type*/) {
  if constexpr (reflect::Listed<T>) {
    describe_members(field, reflect::listed_members<T>(), true);
  } else if constexpr (reflect::Promised<T>) {
    using Layout = typename reflect::PlainLayout<T>::Layout;
    if constexpr (!std::is_void_v<Layout>) describe_type<Layout>(field);
  } else if constexpr (reflect::Transparent<T>) {
    const auto release = [](T* place) { std::allocator<T>().deallocate(place, 1); };
    const std::unique_ptr<T, decltype(release)> untouched(std::allocator<T>().allocate(1), release);
    describe_members(field, reflect::found_members(*untouched), false);
  } else if constexpr (std::is_enum_v<T>) {
    using Number = std::underlying_type_t<T>;
    using Wide = std::conditional_t<std::is_same_v<Number, char>, unsigned char, Number>;
    field.kind = kind_of<Number>();
    if constexpr (sizeof(T) <= sizeof(std::int64_t)) {
      constexpr auto kEnumerators = reflect::enumerators_of<T>();
      for (const auto& [name, value] : kEnumerators) {
        field.enumerators.push_back(
            {std::string(name), static_cast<std::int64_t>(static_cast<Wide>(value))});
      }
    }
  } else {
    field.kind = kind_of<T>();
  }
}

template <class Number, class Period>
  requires std::is_arithmetic_v<Number>
void describe_element(Field& field,
                      std::type_identity<std::chrono::duration<Number, Period>> /*type*/) {
  field.kind = kind_of<Number>();
  field.unit = unit_of_seconds(Period::num, Period::den);
}

template <class ItsClock, class Span>
void describe_element(Field& field,
                      std::type_identity<std::chrono::time_point<ItsClock, Span>> /*type*/) {
  describe_element(field, std::type_identity<Span>{});
  if (!field.unit.empty()) field.unit.append(" of ").append(type_name<ItsClock>());
}

/// Gives a field its type. A field that `LATCHBUS_PLAIN` shows as an array comes here twice.
template <class Whole>
void describe_type(Field& field) {
  using T = reflect::ElementOf<Whole>;
  [&]<std::size_t... Extent>(std::index_sequence<Extent...>) {
    (field.dimensions.push_back(Extent), ...);
    field.count *= (std::size_t{1} * ... * Extent);
  }(typename reflect::Innermost<std::remove_cv_t<Whole>>::Extents{});
  field.size = sizeof(T);
  describe_element(field, std::type_identity<T>{});
  if (field.dimensions.size() == 1 && field.count != 1) field.dimensions.clear();
}

// Identity ----------------------------------------------------------------------------------------

/// Identifies a description: the high half by name and size, the low half by all the rest, or 0 if
/// it says no more. A tag of 0 means bytes.
using TypeTag = std::uint64_t;
LATCHBUS_API TypeTag tag_of(const Schema& schema);

struct LATCHBUS_API TypeInfo {
  /// `spelling` is the type's name as its compiler writes it, where that is known.
  explicit TypeInfo(Schema described, std::string_view spelling = "");

  /// Whether values with that tag have been found to be of this type.
  [[nodiscard]] bool is_known_as(TypeTag other) const noexcept;
  void note_known_as(TypeTag other) const noexcept;

  Schema schema;
  std::string text;  ///< The schema as a bus stores it.
  TypeTag tag;
  /// The high half of a tag with `spelling` for the name. Release 0.1 stored types under that.
  std::uint32_t alias;

 private:
  /// So that each other description is compared once. Past eight, the last place is used again.
  mutable std::array<std::atomic<TypeTag>, 8> other_tags_{};
};

/// Threads race to fill `known`. A static's guard would stay locked in a child forked meanwhile.
template <class T>
[[gnu::cold, gnu::noinline]] const TypeInfo* make_type_info(std::atomic<const TypeInfo*>& known) {
  const TypeInfo* made = nullptr;
  if constexpr (VariableSize<T>) {
    made = new TypeInfo(MessageTraits<T>::schema());
  } else {
    Schema schema;
    schema.name = type_name<T>();
    schema.evolves = Evolving<T>;
    if constexpr (reflect::is_plain<T>()) describe_type<T>(schema);
    made = new TypeInfo(std::move(schema), type_name_in(reflect::signature_naming<T>()));
  }
  const TypeInfo* first = nullptr;
  // [type-info] Hands it to the load in `type_info`.
  if (known.compare_exchange_strong(first, made)) return made;
  delete made;
  return first;
}

/// Null for `void`, which stands for bytes. Never destroyed, so handles may outlive `main`.
template <class T>
inline const TypeInfo* type_info() {
  if constexpr (std::is_void_v<T>) {
    return nullptr;
  } else {
    if constexpr (!VariableSize<T>) static_assert(reflect::check_publishable<T>());
    static constinit std::atomic<const TypeInfo*> known = nullptr;
    // [type-info] Pairs with the exchange in `make_type_info`.
    const TypeInfo* const info = known.load(std::memory_order_acquire);
    return info != nullptr ? info : make_type_info<T>(known);
  }
}

}  // namespace latchbus::detail
