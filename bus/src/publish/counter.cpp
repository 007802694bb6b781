#include "publish/counter.hpp"

#include <algorithm>
#include <charconv>
#include <functional>

#include <latchbus/topic.hpp>

#include "base/messages.hpp"
#include "publish/write.hpp"

namespace latchbus::detail {
namespace {

/// A key's integer plus an amount, in the form that the key has.
struct Sum {
  enum class Outcome : std::uint8_t { made, no_integer, overflow };

  [[nodiscard]] std::span<const std::byte> bytes() const {
    return std::as_bytes(std::span(written)).first(size);
  }

  Outcome outcome = Outcome::no_integer;
  std::int64_t total = 0;
  std::array<char, Version::kEmbeddedBytes> written{};
  std::size_t size = 0;
};

/// A key with no value has no bytes, and counts as 0.
template <class T>
Sum sum_as(std::span<const std::byte> bytes, std::int64_t amount) {
  T before = 0;
  T after = 0;
  if (bytes.size() == sizeof(T)) std::memcpy(&before, bytes.data(), sizeof(T));
  Sum sum{.outcome = Sum::Outcome::overflow, .size = sizeof(T)};
  if (__builtin_add_overflow(before, amount, &after) ||
      __builtin_add_overflow(after, 0, &sum.total)) {
    return sum;
  }
  std::memcpy(sum.written.data(), &after, sizeof(T));
  sum.outcome = Sum::Outcome::made;
  return sum;
}

/// Blanks around the number are allowed, since a shell's `echo` leaves one.
Sum sum_as_text(std::string_view text, std::int64_t amount) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text = text.substr(0, text.find_last_not_of(kBlanks) + 1);
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Sum sum;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), sum.total);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return sum;
  sum.outcome = Sum::Outcome::overflow;
  if (error != std::errc() || __builtin_add_overflow(sum.total, amount, &sum.total)) return sum;
  char* const start = sum.written.data();
  sum.size = static_cast<std::size_t>(
      std::to_chars(start, start + sum.written.size(), sum.total).ptr - start);
  sum.outcome = Sum::Outcome::made;
  return sum;
}

struct IntegerType {
  template <class T>
  static IntegerType of() {
    return {type_info<T>(), sum_as<T>};
  }

  const TypeInfo* info;
  Sum (*sum)(std::span<const std::byte>, std::int64_t);
};

class Addition {
 public:
  Addition(Context& bus, std::string_view name, std::int64_t amount)
      : bus_(bus), name_(name), amount_(amount) {}

  std::int64_t run() {
    Target target{name_};
    const auto add = [&] {
      return retry(bus_, {name_}, [&] {
        return on_key(bus_, target, true, std::bind_front(&Addition::try_add, this));
      });
    };
    Status status = add();
    if (needs_new_type_) {  // Finding a type takes a search, so only a key's first addition does.
      new_type_ = register_type(bus_, name_, *type_info<std::int64_t>());
      status = add();
    }
    if (!status.ok()) refuse();
    return sum_.total;
  }

 private:
  /// `unmet` if it cannot make the sum.
  Status try_add(Writer& writer, const Key& key) noexcept {
    const std::uint64_t now = writer.clock.now();
    if (const Status locked = enter_key(bus_, writer, key, false); !locked.ok()) return locked;
    const bool present = key.current().present();
    const bool has_type = present || bus_.cache.claims.is_claimed(key);
    type_ = has_type ? key.cell().type.load(kRelaxed) : new_type_;
    needs_new_type_ = !has_type && new_type_ == 0;
    sum_ = needs_new_type_ ? Sum() : sum_of(key.bytes_of(key.current()), present);
    if (sum_.outcome != Sum::Outcome::made) {
      key.unlock();
      writer.leave();
      return Status::unmet;
    }
    Draft draft;
    describe_bytes(bus_, draft, type_, sum_.bytes(), {});
    return commit_entered(bus_, writer, key, draft, now);
  }

  [[nodiscard]] Sum sum_of(std::span<const std::byte> bytes, bool present) const noexcept {
    if (type_ == 0) {
      const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
      return text.size() <= kMaxCopiedBytes ? sum_as_text(present ? text : "0", amount_) : Sum();
    }
    for (const IntegerType& each : integers_) {
      if (bus_.cache.types.holds(type_, *each.info)) return each.sum(bytes, amount_);
    }
    return {};
  }

  [[noreturn]] void refuse() const {
    const std::string start = join("bus ", in_quotes(bus_.cache.segment.name()), " cannot add ",
                                   amount_, " to ", in_quotes(name_));
    const std::string type = bus_.cache.types.describe(type_);
    if (sum_.outcome == Sum::Outcome::overflow) {
      fail(Errc::limit, start, ": the sum would overflow ", type_ != 0 ? type + " or " : "",
           "a signed 64-bit integer. Put a new value in the key first");
    }
    fail(Errc::type_mismatch, start, ", which has ", type,
         " and no integer. It needs an integer type or a decimal number as text, or no value");
  }

  Context& bus_;
  std::string_view name_;
  std::int64_t amount_;
  std::array<IntegerType, 8> integers_{
      IntegerType::of<std::int64_t>(), IntegerType::of<std::uint64_t>(),
      IntegerType::of<std::int32_t>(), IntegerType::of<std::uint32_t>(),
      IntegerType::of<std::int16_t>(), IntegerType::of<std::uint16_t>(),
      IntegerType::of<std::int8_t>(),  IntegerType::of<std::uint8_t>()};
  bool needs_new_type_ = false;
  TypeId new_type_ = 0;
  TypeId type_ = 0;
  Sum sum_;
};

}  // namespace

std::int64_t add_to_key(Context& bus, std::string_view name, std::int64_t amount) {
  validate_key(name);
  return Addition(bus, name, amount).run();
}

}  // namespace latchbus::detail
