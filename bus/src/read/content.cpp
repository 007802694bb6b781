#include "read/content.hpp"

#include <algorithm>

#include <latchbus/topic.hpp>

#include "base/messages.hpp"
#include "data/remembered_types.hpp"
#include "keys/key_order.hpp"
#include "log/store.hpp"
#include "log/stored_types.hpp"

namespace latchbus::detail {
namespace {

/// Filters read such values as they read plain bytes.
bool is_in_json(const Schema& schema) {
  return schema.kind == FieldKind::encoded && schema.encoding.name == "json";
}

bool passes(const Schema& schema, const SchemaCheck& check) try {
  check(schema);
  return true;
} catch (const Error&) {
  return false;
}

bool another_version_passes(const KnownType& type, const SchemaCheck& check) {
  if (type.schema.kind != FieldKind::structure) return false;
  const TypeTable& table = type.bus->cache.types;
  const auto version_passes = [&](TypeId id) { return passes(table.schema(id), check); };
  if (std::ranges::any_of(table.versions_of(TypeInfo(type.schema)), version_passes)) return true;
  // After a reboot, only the store knows the versions that its streams have.
  return type.bus->store.control() != nullptr &&
         std::ranges::any_of(load_types(type.bus->store.get().disk()), [&](const Schema& stored) {
           return can_share_key(stored, type.schema) && passes(stored, check);
         });
}

}  // namespace

void check_against(const KnownType& type, const SchemaCheck& check) {
  if (is_in_json(type.schema)) return;
  try {
    check(type.schema);
  } catch (const Error& error) {
    if (another_version_passes(type, check)) return;
    fail(error.code(), "for key ", in_quotes(type.key), ": ", error.what());
  }
}

std::vector<KnownType> types_under(Context& bus, std::string_view pattern,
                                   std::string_view narrower) {
  std::vector<KnownType> types;
  if (bus.header().type_count.load() == 0) return types;
  std::vector<bool> seen(kMaxTypes + 1);
  for (KeyWalk walk(bus.cache.segment, pattern); walk.next();) {
    const Key& key = walk.key();
    const TypeId id = key.cell().type.load();
    if (id == 0 || id > kMaxTypes || seen[id]) continue;
    const bool claimed = bus.cache.claims.is_claimed(key);
    Snapshot last{};
    if (!key.read(last) || !(last.version.present() || claimed)) continue;
    if (!narrower.empty() && !matches(narrower, walk.name())) continue;
    seen[id] = true;
    types.push_back(
        {bus.cache.types.tag(id), bus.cache.types.schema(id), std::string(walk.name()), &bus});
  }
  return types;
}

std::optional<Schema> find_schema(Context& bus, TypeTag tag) {
  if (tag == 0) return std::nullopt;
  if (const TypeId id = bus.cache.types.find(tag)) return bus.cache.types.schema(id);
  if (bus.store.control() == nullptr) return std::nullopt;
  return load_type(bus.store.get().disk(), tag);
}

void remember_stored_type(Context& bus, TypeTag tag) try {
  if (tag == 0 || !remembered_type(tag).text.empty()) return;
  if (const auto schema = find_schema(bus, tag)) remember_type(tag, encode_schema(*schema));
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): the message's bytes are whole anyway.
}

ContentReader::Binding& ContentReader::binding_for(TypeTag type, std::string_view key) {
  if (const auto known = bindings_.find(type); known != bindings_.end()) return known->second;
  Binding binding{{type, {}, std::string(key), &bus_}, std::nullopt, true};
  if (std::optional<Schema> schema = find_schema(bus_, type)) {
    binding.event.emplace(*schema);
    binding.type.schema = *std::move(schema);
    binding.checked = false;
  }
  return bindings_.emplace(type, std::move(binding)).first->second;
}

Event& ContentReader::read(TypeTag type, std::string_view key, std::span<const std::byte> bytes) {
  reported_ = false;
  if (type != 0 && (recent_ == nullptr || recent_->type.tag != type))
    recent_ = &binding_for(type, key);
  if (type == 0 || is_in_json(recent_->type.schema)) {
    untyped_.read_json({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    return untyped_;
  }
  if (!recent_->checked) [[unlikely]] {
    recent_->checked = reported_ = true;
    check_against(recent_->type, check_);
    reported_ = false;
  }
  if (!recent_->event) [[unlikely]] {
    untyped_.clear();
    return untyped_;
  }
  recent_->event->read_struct(bytes);
  return *recent_->event;
}

void ContentReader::repeat_report() noexcept {
  if (std::exchange(reported_, false)) recent_->checked = false;
}

void ContentReader::learn(KnownType type) {
  if (bindings_.contains(type.tag)) return;
  Event event(type.schema);
  const TypeTag tag = type.tag;
  bindings_.emplace(tag, Binding{std::move(type), std::move(event), false});
}

void ContentReader::for_each_type(const std::function<void(const KnownType&)>& visit) const {
  for (const auto& [tag, binding] : bindings_) {
    if (binding.event) visit(binding.type);
  }
}

}  // namespace latchbus::detail
