#include "recording/cdr.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>

#include <latchbus/types.hpp>

namespace latchbus::tools::recording {
namespace {

using Step = CdrPlan::Step;
using Steps = std::vector<Step>;

constexpr std::string_view kLittleEndianCdr{"\0\1\0\0", 4};

// Floats of two bytes. Scaling by 2^112 moves the exponent's bias, subnormal numbers included. ----

std::uint32_t widened(std::uint16_t bits, Half half) {
  if (half == Half::bfloat16) return std::uint32_t{bits} << 16;
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t rest = (bits & 0x7fffU) << 13;
  if ((bits & 0x7c00U) == 0x7c00U) return sign | 0x7f800000U | rest;
  return sign | std::bit_cast<std::uint32_t>(std::bit_cast<float>(rest) * 0x1p112F);
}

std::uint16_t narrowed(std::uint32_t bits, Half half) {
  if (half == Half::bfloat16) return static_cast<std::uint16_t>(bits >> 16);
  std::uint32_t rest = bits & 0x7fffffffU;
  if (rest < 0x7f800000U)
    rest = std::bit_cast<std::uint32_t>(std::bit_cast<float>(rest) * 0x1p-112F);
  return static_cast<std::uint16_t>(((bits >> 16) & 0x8000U) | ((rest >> 13) & 0x7fffU));
}

// Planning ----------------------------------------------------------------------------------------

bool is_one_run(const Steps& steps, std::size_t size) {
  return steps.size() == 1 && steps[0].kind == Step::Kind::run && steps[0].size == size &&
         size % steps[0].alignment == 0;
}

void add_step(Steps& steps, Step step) {
  Step* const last = steps.empty() ? nullptr : &steps.back();
  if (last != nullptr && last->kind == Step::Kind::run && step.kind == Step::Kind::run &&
      last->offset + last->size == step.offset && step.alignment <= last->alignment &&
      last->size % step.alignment == 0) {
    last->size += step.size;
  } else {
    steps.push_back(std::move(step));
  }
}

Steps steps_of_members(std::span<const Field> members, std::size_t size);

void add_steps_of(Steps& steps, const Field& field, std::size_t offset) {
  const RosField ros(field);
  Steps element;
  if (ros.kind == RosField::Kind::structure) {
    element = steps_of_members(field.fields, field.size);
  } else if (ros.kind == RosField::Kind::number) {
    element.push_back({Step::Kind::run, 0, ros.size, ros.size});
  } else {
    element.push_back(
        {ros.kind == RosField::Kind::half ? Step::Kind::half : Step::Kind::string, 0, ros.size});
  }
  if (is_one_run(element, ros.size)) {
    add_step(steps, {Step::Kind::run, offset, ros.size * ros.count, element[0].alignment});
  } else if (ros.count != 1) {
    steps.push_back({Step::Kind::repeat, offset, ros.size, 1, ros.count, std::move(element)});
  } else {
    for (Step& step : element) {
      step.offset += offset;
      add_step(steps, std::move(step));
    }
  }
}

Steps steps_of_members(std::span<const Field> members, std::size_t size) {
  Steps steps;
  std::vector<std::pair<std::size_t, std::size_t>> covered{{size, size}};
  for (const Field& member : members) {
    if (member.count == 0) continue;
    add_steps_of(steps, member, member.offset);
    covered.emplace_back(member.offset, member.offset + member.size * member.count);
  }
  std::ranges::sort(covered);
  std::size_t reached = 0;
  for (const auto& [begin, end] : covered) {
    if (begin > reached) steps.push_back({Step::Kind::gap, reached, begin - reached});
    reached = std::max(reached, end);
  }
  return steps;
}

// Following a plan --------------------------------------------------------------------------------

/// Calls `visit(step, offset)` for each step that is not a `repeat`.
void walk(const Steps& steps, std::size_t base, const auto& visit) {
  for (const Step& step : steps) {
    if (step.kind != Step::Kind::repeat) {
      visit(step, base + step.offset);
      continue;
    }
    for (std::size_t index = 0; index < step.count; ++index) {
      walk(step.steps, base + step.offset + index * step.size, visit);
    }
  }
}

/// The end of a step's bytes that CDR does not carry.
std::string_view hidden_part(const Step& step, std::string_view bytes) {
  if (step.kind == Step::Kind::gap) return bytes;
  return bytes.substr(step.kind == Step::Kind::string ? std::min(bytes.find('\0'), bytes.size())
                                                      : bytes.size());
}

}  // namespace

CdrWriter::CdrWriter(std::string& out) : out_(out), start_(out.size() + kLittleEndianCdr.size()) {
  out_ += kLittleEndianCdr;
}

void CdrWriter::string(std::string_view text) {
  number(static_cast<std::uint32_t>(text.size() + 1));
  out_.append(text).push_back('\0');
}

CdrReader::CdrReader(std::string_view message) : fields_(message) {
  if (fields_.bytes(kLittleEndianCdr.size()) != kLittleEndianCdr) {
    throw mcap::Malformed("a message is not little-endian CDR");
  }
  size_ = left();
}

std::string_view CdrReader::string() {
  const std::string_view text = bytes(number());
  if (text.empty() || text.find('\0') != text.size() - 1) {
    throw mcap::Malformed("a string does not end at its NUL");
  }
  return text.substr(0, text.size() - 1);
}

RosField::RosField(const Field& field) : count(field.size * field.count) {
  const auto become = [&](Kind new_kind, std::string_view new_type, std::size_t new_size) {
    kind = new_kind;
    type = new_type;
    size = new_size;
    count /= new_size;
  };
  const auto width = static_cast<std::size_t>(std::countr_zero(field.size));
  if (std::ranges::any_of(field.fields, &Field::count)) {
    become(Kind::structure, "", field.size);
  } else if (field.kind == FieldKind::character && field.enumerators.empty() &&
             (field.count > 1 || !field.dimensions.empty())) {
    become(Kind::string, "string",
           field.dimensions.empty() ? field.count : field.dimensions.back());
  } else if (field.kind == FieldKind::boolean) {
    become(Kind::number, "bool", 1);
  } else if (field.kind == FieldKind::signed_integer && field.size <= 8) {
    become(Kind::number, std::array{"int8", "int16", "int32", "int64"}[width], field.size);
  } else if (field.kind == FieldKind::unsigned_integer && field.size <= 8) {
    become(Kind::number, std::array{"uint8", "uint16", "uint32", "uint64"}[width], field.size);
  } else if (field.kind == FieldKind::floating && field.size >= 2 && field.size <= 8) {
    become(field.size == 2 ? Kind::half : Kind::number, field.size == 8 ? "float64" : "float32",
           field.size);
  }
}

CdrPlan::CdrPlan(const Schema& type, Half half)
    : half_(half), fixed_bytes_(type.size * type.count) {
  if (type.kind != FieldKind::array) {
    add_steps_of(fixed_, type, 0);
    return;
  }
  const Field& item = type.fields.back();
  fixed_ = steps_of_members(std::span(type.fields).first(type.fields.size() - 1), fixed_bytes_);
  item_bytes_ = item.size * item.count;
  add_steps_of(item_, item, 0);
}

void CdrPlan::for_each_item(std::size_t count, const auto& visit) const {
  if (is_one_run(item_, item_bytes_)) {
    visit(Step{Step::Kind::run, 0, count * item_bytes_, item_[0].alignment}, fixed_bytes_);
    return;
  }
  for (std::size_t index = 0; index < count; ++index) {
    walk(item_, fixed_bytes_ + index * item_bytes_, visit);
  }
}

void CdrPlan::write(CdrWriter& out, std::string_view value) const {
  bool hides_anything = false;
  const auto write_shown = [&](const Step& step, std::size_t offset) {
    const std::string_view bytes(value.data() + offset, step.size);
    if (step.kind == Step::Kind::run) return out.bytes(bytes, step.alignment);
    const std::string_view hidden = hidden_part(step, bytes);
    hides_anything = hides_anything || hidden.find_first_not_of('\0') != std::string_view::npos;
    if (step.kind == Step::Kind::string) out.string(bytes.substr(0, bytes.size() - hidden.size()));
    if (step.kind == Step::Kind::half) {
      out.number(widened(mcap::Fields(bytes).take<std::uint16_t>(), half_));
    }
  };
  const std::size_t count = item_bytes_ != 0 ? (value.size() - fixed_bytes_) / item_bytes_ : 0;
  walk(fixed_, 0, write_shown);
  if (item_bytes_ != 0) out.number(static_cast<std::uint32_t>(count));
  for_each_item(count, write_shown);
  if (!hides_anything) return;

  const auto write_hidden = [&](const Step& step, std::size_t offset) {
    out.bytes(hidden_part(step, value.substr(offset, step.size)));
  };
  walk(fixed_, 0, write_hidden);
  for_each_item(count, write_hidden);
}

void CdrPlan::read(CdrReader& in, std::string& value) const {
  const std::size_t start = value.size();
  // The value grows only as the message bears it out, whatever size its type or its count claims.
  const auto place = [&](std::size_t offset, std::string_view bytes) {
    if (value.size() < start + offset) value.resize(start + offset);
    value.replace(start + offset, bytes.size(), bytes);
  };
  const auto read_shown = [&](const Step& step, std::size_t offset) {
    if (step.kind == Step::Kind::run) {
      place(offset, in.bytes(step.size, step.alignment));
    } else if (step.kind == Step::Kind::string) {
      const std::string_view text = in.string();
      if (text.size() > step.size) throw mcap::Malformed("a string is longer than its field");
      place(offset, text);
    } else if (step.kind == Step::Kind::half) {
      const std::uint16_t bits = narrowed(in.number(), half_);
      place(offset, {reinterpret_cast<const char*>(&bits), sizeof bits});
    }
  };
  walk(fixed_, 0, read_shown);
  const std::size_t count = item_bytes_ != 0 ? in.number() : 0;
  if (count > in.left() || fixed_bytes_ + count * item_bytes_ > kMaxValueBytes) {
    throw mcap::Malformed("a message claims " + std::to_string(count) + " items");
  }
  for_each_item(count, read_shown);
  value.resize(start + fixed_bytes_ + count * item_bytes_);
  if (in.left() == 0) return;

  const auto read_hidden = [&](const Step& step, std::size_t offset) {
    const std::size_t size =
        hidden_part(step, std::string_view(value).substr(start + offset, step.size)).size();
    place(offset + step.size - size, in.bytes(size));
  };
  walk(fixed_, 0, read_hidden);
  for_each_item(count, read_hidden);
  if (in.left() != 0) throw mcap::Malformed("a message is longer than its type");
}

}  // namespace latchbus::tools::recording
