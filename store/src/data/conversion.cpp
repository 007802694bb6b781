// A plan is a tree of steps that mirrors the two structs. Neighbouring fields that are the same in
// both become one copy.
#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <latchbus/conversion.hpp>

#include "base/messages.hpp"
#include "data/schema_codec.hpp"

namespace latchbus {
namespace detail {

struct ConversionStep {
  enum class Action : std::uint8_t { copy, number, text, members, elements };

  /// One side of a step, from the start of what holds it.
  struct Place {
    std::size_t offset = 0;
    std::size_t bytes = 0;
    std::size_t count = 1;  ///< Of `elements`.
    FieldKind kind = FieldKind::opaque;
  };

  Action action = Action::copy;
  Place from;
  Place to;
  std::string name;                     ///< Empty for an array's element.
  std::vector<ConversionStep> parts{};  ///< The members, or the one step that every element takes.
};

namespace {

using Step = ConversionStep;
using Action = Step::Action;

/// Holds every integer of up to 64 bits and every float exactly, so one comparison tests any pair.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

// Numbers -----------------------------------------------------------------------------------------

template <class... Numbers>
bool visit_of_size(std::size_t size, const auto& visit) {
  return ((sizeof(Numbers) == size && (visit(Numbers{}), true)) || ...);
}

/// Calls `visit` with a zero of the place's type, if it is a number.
bool visit_number(const Step::Place& place, const auto& visit) {
  using namespace std;
  switch (place.kind) {
    case FieldKind::signed_integer:
      return visit_of_size<int8_t, int16_t, int32_t, int64_t>(place.bytes, visit);
    case FieldKind::unsigned_integer:
      return visit_of_size<uint8_t, uint16_t, uint32_t, uint64_t>(place.bytes, visit);
    case FieldKind::floating:
      return visit_of_size<float, double, long double>(place.bytes, visit);
    default:
      return false;
  }
}

Exact read_number(const Step::Place& place, const std::byte* bytes) noexcept {
  Exact value = 0;
  visit_number(place, [&](auto number) {
    std::memcpy(&number, bytes, sizeof number);
    value = static_cast<Exact>(number);
  });
  return value;
}

/// False if the number would change.
bool write_number(const Step::Place& place, Exact value, std::byte* bytes) noexcept {
  bool is_exact = false;
  visit_number(place, [&]<class Number>(Number number) {
    using Limits = std::numeric_limits<Number>;
    const bool is_special = Limits::has_infinity && !std::isfinite(value);
    if (!is_special && !(value >= Limits::lowest() && value <= Limits::max())) return;
    number = static_cast<Number>(value);
    is_exact = is_special || static_cast<Exact>(number) == value;
    std::memcpy(bytes, &number, sizeof number);
  });
  return is_exact;
}

// Planning ----------------------------------------------------------------------------------------

bool is_text(const Field& field) {
  return field.kind == FieldKind::character && field.enumerators.empty();
}

/// A field, or the part of it that some subscripts lead to.
struct Slice {
  explicit Slice(const Field& whole)
      : field(&whole), offset(whole.offset), bytes(whole.size * whole.count) {
    if (whole.kind == FieldKind::opaque) return;
    extents = whole.dimensions;
    if (extents.empty() && whole.count != 1) extents.push_back(whole.count);
    if (is_text(whole) && !extents.empty()) extents.pop_back();  // A string is one value.
  }

  [[nodiscard]] Slice element() const {
    Slice part = *this;
    part.offset = 0;
    part.bytes /= extents.front();
    part.extents.erase(part.extents.begin());
    return part;
  }
  [[nodiscard]] Step::Place place() const {
    return {offset, bytes, extents.empty() ? 1 : extents.front(), field->kind};
  }

  const Field* field;
  std::size_t offset;
  std::size_t bytes;
  std::vector<std::size_t> extents;
};

class Planner {
 public:
  explicit Planner(std::string type_name) : type_name_(std::move(type_name)) {}

  [[nodiscard]] std::vector<Step> plan_members(const Field& from, const Field& to,
                                               const std::string& parent) const {
    std::vector<Step> steps;
    for (const Field& wanted : to.fields) {
      const auto found = std::ranges::find(from.fields, wanted.name, &Field::name);
      if (found == from.fields.end() || wanted.count == 0 || found->count == 0) continue;
      Step step = plan_field(*found, wanted, parent + wanted.name);
      if (steps.empty() || !extend_copy(steps.back(), step)) steps.push_back(std::move(step));
    }
    return steps;
  }

 private:
  static bool extend_copy(Step& last, const Step& next) {
    const auto adjoins = [](const Step::Place& one, const Step::Place& other) {
      return one.offset + one.bytes == other.offset;
    };
    if (last.action != Action::copy || next.action != Action::copy ||
        !adjoins(last.from, next.from) || !adjoins(last.to, next.to)) {
      return false;
    }
    last.from.bytes = last.to.bytes += next.to.bytes;
    return true;
  }

  /// As members, since a whole type that has none is known by its name and size alone.
  static bool are_alike(const Field& from, const Field& to) {
    const auto holder_of = [](Field member) {
      member.offset = 0;
      return Schema{"holder", FieldKind::structure, 0, member.size * member.count, 1, {member}};
    };
    return same_type(holder_of(from), holder_of(to));
  }

  [[nodiscard]] Step plan_field(const Field& from, const Field& to, const std::string& path) const {
    const Slice source(from);
    const Slice target(to);
    if (are_alike(from, to)) return {Action::copy, source.place(), target.place(), to.name};
    if (source.extents.size() != target.extents.size() || !meanings_agree(from, to)) {
      refuse(from, to, path);
    }
    Step step = plan_slice(source, target, path);
    step.name = to.name;
    return step;
  }

  [[nodiscard]] Step plan_slice(const Slice& from, const Slice& to, const std::string& path) const {
    Step step{Action::copy, from.place(), to.place(), ""};
    const auto is_number = [](const Step::Place& place) {
      return visit_number(place, [](auto /*zero*/) {});
    };
    const bool same_kind = step.from.kind == step.to.kind;
    if (!to.extents.empty()) {
      step.action = Action::elements;
      step.parts.push_back(plan_slice(from.element(), to.element(), path));
    } else if (same_kind && step.to.kind == FieldKind::structure) {
      step.action = Action::members;
      step.parts = plan_members(*from.field, *to.field, path + '.');
    } else if (same_kind && from.bytes == to.bytes) {
      step.action = Action::copy;
    } else if (is_text(*from.field) && is_text(*to.field)) {
      step.action = Action::text;
    } else if (is_number(step.from) && is_number(step.to)) {
      step.action = Action::number;
    } else {
      refuse(*from.field, *to.field, path);
    }
    return step;
  }

  [[noreturn]] void refuse(const Field& from, const Field& to, const std::string& path) const {
    fail(Errc::type_mismatch, "the field ", in_quotes(path), " of ", type_name_,
         " cannot change from ", type_of_field(from), " to ", type_of_field(to));
  }

  std::string type_name_;
};

// Running -----------------------------------------------------------------------------------------

/// The way from the whole struct to a step, kept on the stack until an error needs it as text.
struct Trail {
  const Trail* outer;
  std::string_view name;
  std::size_t index = 0;  ///< If it has no name.

  [[nodiscard]] std::string path() const {
    if (outer == nullptr) return "";
    const std::string start = outer->path();
    return name.empty() ? join(start, '[', index, ']')
                        : join(start, start.empty() ? "" : ".", name);
  }
  [[nodiscard]] std::string_view type_name() const {
    return outer != nullptr ? outer->type_name() : name;
  }
};

[[noreturn, gnu::cold]] void refuse_value(const Trail& trail, const std::string& held,
                                          const std::string& room) {
  fail(Errc::type_mismatch, "the field ", in_quotes(trail.path()), " of ", trail.type_name(),
       " holds ", held, ", which would change in this version's ", room);
}

[[noreturn, gnu::cold]] void refuse_number(const Step& step, const std::byte* from,
                                           const Trail& trail) {
  std::array<char, 64> digits{};
  visit_number(step.from, [&](auto number) {
    std::memcpy(&number, from, sizeof number);
    std::to_chars(digits.data(), &digits.back(), number);
  });
  refuse_value(trail, digits.data(), type_of_field({"", step.to.kind, 0, step.to.bytes, 1, {}}));
}

void run(const Step& step, const std::byte* from, std::byte* to, const Trail& trail);

void run_text(const Step& step, const std::byte* from, std::byte* to, const Trail& trail) {
  const std::size_t length = strnlen(reinterpret_cast<const char*>(from), step.from.bytes);
  // Text that is cut down must keep its NUL, or the older program would read past its end.
  if (length >= step.to.bytes) {
    refuse_value(trail, join("a string of ", length, " bytes"), join("char[", step.to.bytes, ']'));
  }
  std::memcpy(to, from, length);
  std::memset(to + length, 0, step.to.bytes - length);
}

void run_elements(const Step& step, const std::byte* from, std::byte* to, const Trail& trail) {
  const Step& each = step.parts.front();
  const std::size_t count = std::min(step.from.count, step.to.count);
  const auto is_set = [](std::byte byte) { return byte != std::byte{0}; };
  if (std::any_of(from + count * each.from.bytes, from + step.from.bytes, is_set)) {
    refuse_value(trail, join(step.from.count, " elements"), join("array of ", step.to.count));
  }
  if (each.action == Action::copy) {
    std::memcpy(to, from, count * each.to.bytes);
    return;
  }
  for (std::size_t index = 0; index < count; ++index) {
    run(each, from + index * each.from.bytes, to + index * each.to.bytes, {&trail, "", index});
  }
}

/// `from` and `to` are the start of what holds the step's places.
void run(const Step& step, const std::byte* from, std::byte* to, const Trail& trail) {
  from += step.from.offset;
  to += step.to.offset;
  switch (step.action) {
    case Action::copy:
      std::memcpy(to, from, step.to.bytes);
      break;
    case Action::number:
      if (!write_number(step.to, read_number(step.from, from), to))
        refuse_number(step, from, trail);
      break;
    case Action::text:
      run_text(step, from, to, trail);
      break;
    case Action::members:
      for (const Step& member : step.parts) run(member, from, to, {&trail, member.name});
      break;
    case Action::elements:
      run_elements(step, from, to, trail);
      break;
  }
}

}  // namespace
}  // namespace detail

struct Conversion::Plan {
  detail::Step whole;
};

Conversion::Conversion(const Schema& from, const Schema& to) {
  using namespace detail;
  validate_schema(from);
  validate_schema(to);
  const auto is_one_struct = [](const Schema& schema) {
    return schema.kind == FieldKind::structure && schema.count == 1;
  };
  if (from.name == to.name && (from.kind == FieldKind::opaque || to.kind == FieldKind::opaque)) {
    fail(Errc::type_mismatch, "one version of ", to.name,
         " does not name its fields, so it cannot ",
         "convert. Read it with a struct of the same layout, and write it again");
  }
  if (from.name != to.name || !is_one_struct(from) || !is_one_struct(to)) {
    fail(Errc::type_mismatch, summary_of(from), " is not a version of ", summary_of(to));
  }
  plan_ = std::make_shared<Plan>(Plan{{Action::members, Slice(from).place(), Slice(to).place(),
                                       to.name, Planner(to.name).plan_members(from, to, "")}});
}

void Conversion::apply(std::span<const std::byte> from, std::span<std::byte> to) const {
  const detail::Step& whole = plan_->whole;
  if (from.size() != whole.from.bytes || to.size() != whole.to.bytes) {
    detail::fail(Errc::type_mismatch, "this conversion of ", whole.name, " is from ",
                 whole.from.bytes, " bytes to ", whole.to.bytes, ", not from ", from.size(), " to ",
                 to.size());
  }
  detail::run(whole, from.data(), to.data(), {nullptr, whole.name});
}

}  // namespace latchbus
