#include "base/messages.hpp"
#include "data/compatibility.hpp"
#include "data/remembered_types.hpp"
#include "data/schema_codec.hpp"
#include "read/conversion.hpp"
#include "read/value_builder.hpp"

namespace latchbus {
namespace detail {
namespace {

/// A hold on no block, which only keeps something of this process's alive.
constexpr HazardPointers::Slot kNoSlot = HazardTable::kSlots;

/// By what any bus of this process knows or knew of the tag, since a value may keep no bus.
bool is_tag_of(TypeTag tag, const TypeInfo& wanted) noexcept {
  if (wanted.is_known_as(tag)) return true;
  ProcessList<Context>& list = ProcessList<Context>::instance();
  const auto no_forks = list.lock();
  for (const Context* bus : list.members()) {
    if (const TypeId id = bus->cache.types.find(tag)) return bus->cache.types.holds(id, wanted);
  }
  if (!agree(remembered_type(tag), description_of(wanted))) return false;
  wanted.note_known_as(tag);
  return true;
}

/// The bytes of a type of no fixed size are checked by whoever takes them apart.
bool is_value_of(const ValueSummary& value, const TypeInfo& wanted) noexcept {
  const Schema& schema = wanted.schema;
  return value.has_bytes && (!has_fixed_size(schema) || value.size == schema.size * schema.count) &&
         is_tag_of(value.type, wanted);
}

std::string advice_on(const ValueSummary& value, const std::optional<Schema>& actual,
                      const Schema& wanted) {
  if (!value.has_bytes) return "";
  if (value.type == 0 && has_fixed_size(wanted) && value.size == wanted.size * wanted.count) {
    return ". Publish it with that type, as by 'latchbus put --type', or use as_unchecked";
  }
  if (value.type == 0) {
    return ". Erase the key, and publish it with that type. On a new key, 'latchbus put' writes "
           "untyped bytes unless it has --type or --like";
  }
  if (!actual || actual->name != wanted.name) return "";
  if (const std::string why = version_conflict(*actual, wanted); !why.empty()) return ": " + why;
  if (wanted.evolves) return ". A view cannot convert it: take a copy, with as";
  return wanted.kind == FieldKind::structure ? ". To convert it, add LATCHBUS_EVOLVES" : "";
}

}  // namespace

bool HazardPointer::is_in_force() const noexcept { return slot_ != kNoSlot && !bus_->forked(); }

void HazardPointer::share() noexcept {
  if (is_in_force()) bus_->cache.hazards.share(slot_);
}

void HazardPointer::release() noexcept {
  if (is_in_force()) bus_->cache.hazards.release(slot_);
}

void throw_holding_too_much(const Context& bus, std::size_t size) {
  const HazardPointers& hazards = bus.cache.hazards;
  fail(Errc::limit, "this process holds ", hazards.count(), " values (", in_units(hazards.bytes()),
       ") of bus ", in_quotes(bus.cache.segment.name()), " and cannot take ", in_units(size),
       " more: the limits are ", kMaxHeldValues, " values, and its share of half of ",
       in_units(bus.cache.segment.capacity()), ". Release some, copying what you must keep");
}

void ValueBuilder::copy_name(std::string_view name) const {
  if (name.size() > Value::kShortKeyBytes) return share_name(std::make_shared<std::string>(name));
  value_.key_size_ = static_cast<std::uint16_t>(name.size());
  name.copy(value_.short_key_.data(), name.size());
}

void ValueBuilder::share_name(const std::shared_ptr<const std::string>& name) const noexcept {
  if (name->size() <= Value::kShortKeyBytes) return copy_name(*name);
  value_.key_size_ = static_cast<std::uint16_t>(name->size());
  value_.long_key_ = name->data();
  value_.key_hazard_ = {std::shared_ptr<Context>(name, &bus_), kNoSlot};
}

void ValueBuilder::share_bytes(std::span<const std::byte> bytes,
                               const std::shared_ptr<const Mapping>& owner) const noexcept {
  value_.size_ = static_cast<std::uint32_t>(bytes.size());
  value_.has_bytes_ = true;
  if (bytes.size() <= kMaxCopiedBytes) {
    value_.copied_.size = bytes.size();
    std::ranges::copy(bytes, value_.copied_.bytes.begin());
  } else {
    value_.held_bytes_ = bytes.data();
    value_.bytes_hazard_ = {std::shared_ptr<Context>(owner, &bus_), kNoSlot};
  }
}

[[gnu::flatten]] bool read_hash(Context& bus, const Key& key, Snapshot& last, Hash& hash) {
  while (key.read(last)) {
    const Ref block = last.version.block();
    hash = known_hash(bus.cache.segment, last.version);
    if (block == 0) return true;
    if (!key.is_current(last)) continue;
    if (hash != 0) return true;
    const ScopedHazardPointer hold(bus.cache.hazards, block);
    if (!key.is_current(last)) continue;  // [hazard]
    hash = hash_in_place(*bus.cache.segment.at<ValueHeader>(block), last.version.size());
    return true;
  }
  hash = 0;
  return false;
}

}  // namespace detail

Hash Value::hash() const noexcept {
  if (!has_bytes_) return 0;
  // In a forked child the block is not held, and may be another value's by now. A stream's message
  // has no block.
  if (held_bytes_ == nullptr || !bytes_hazard_.is_in_force()) return hash_of(bytes());
  auto* const header = reinterpret_cast<detail::ValueHeader*>(const_cast<std::byte*>(held_bytes_));
  return detail::hash_in_place(*(header - 1), size_);
}

Update UpdateView::to_update() const {
  if (update_ != nullptr) return *update_;
  Update update;
  detail::ValueBuilder::copy_view(*this, update);
  return update;
}

std::optional<Schema> detail::schema_by_tag(TypeTag tag) {
  return tag != 0 ? Context::find_schema(tag) : std::nullopt;
}

void detail::throw_mismatch(const ValueSummary& value, const Schema& wanted) {
  const std::optional<Schema> actual = schema_by_tag(value.type);
  std::string found =
      join(value.type != 0 ? "another type" : "untyped bytes", " (", in_units(value.size), ")");
  if (actual) found = summary_of(*actual);
  if (!value.has_bytes) found = "an update with no bytes";
  fail(Errc::type_mismatch, "version ", value.seq, " of ", in_quotes(value.key), " is ", found,
       ", not ", summary_of(wanted), advice_on(value, actual, wanted));
}

void detail::require_type(const ValueSummary& value, const TypeInfo& wanted) {
  if (!is_value_of(value, wanted)) throw_mismatch(value, wanted.schema);
}

const Conversion* detail::conversion_for(const ValueSummary& value, const TypeInfo& wanted) {
  if (!value.has_bytes) throw_mismatch(value, wanted.schema);
  if (const Conversion* const known = planned_conversion(value.type, wanted.tag)) return known;
  if (is_value_of(value, wanted)) return nullptr;
  const std::optional<Schema> actual = schema_by_tag(value.type);
  if (!wanted.schema.evolves || !actual || !can_share_key(*actual, wanted.schema)) {
    throw_mismatch(value, wanted.schema);
  }
  return &plan_conversion(value.type, *actual, wanted);
}

void detail::convert(const ValueSummary& value, std::span<const std::byte> bytes,
                     const TypeInfo& wanted, std::span<std::byte> defaults) {
  const Conversion* const plan = conversion_for(value, wanted);
  if (plan == nullptr) {
    std::ranges::copy(bytes, defaults.begin());
    return;
  }
  try {
    plan->apply(bytes, defaults);
  } catch (const Error& error) {
    fail(error.code(), "in version ", value.seq, " of ", in_quotes(value.key), ", ", error.what());
  }
}

}  // namespace latchbus
