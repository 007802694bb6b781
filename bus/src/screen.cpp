#include "screen.hpp"

#include <algorithm>

#include "pattern_list.hpp"

namespace latchbus::detail {
namespace {

constexpr std::uint64_t stamp_for(std::uint64_t generation, TypeId type) {
  return generation << 16 | type;
}

/// Nothing if a filter does not suit the type, since the subscriber must then get to report it.
std::optional<FilterProgram> compile_for(std::span<const Filter> filters, const Schema& schema) {
  try {
    for (const Filter& filter : filters) filter.check(schema);
  } catch (const Error&) {
    return std::nullopt;
  }
  return FilterProgram::compile(filters, schema);
}

/// False if every screen is taken.
bool add_screen(const Attachment& bus, Screens& screens, std::uint64_t generation,
                std::span<const Filter> filters, TypeId type) {
  auto* const spare = std::ranges::find_if(
      screens.each, [&](const Screen& screen) { return screen.stamp.load() >> 16 != generation; });
  if (spare == screens.each.end()) return false;
  if (const auto program = compile_for(filters, bus.store.types.schema(type))) {
    spare->stamp.store(0, kRelaxed);
    // [screen] Pairs with the fence in `fails_screen`: whoever sees any of these words also sees
    // that the last stamp has gone.
    std::atomic_thread_fence(kRelease);
    store_words(&spare->program, &*program, sizeof *program);
    spare->stamp.store(stamp_for(generation, type), kRelease);  // [screen]
  }
  return true;
}

}  // namespace

bool fails_screen(const Segment& segment, const SubscriberBody& body, TypeId type,
                  std::span<const std::byte> bytes) noexcept {
  const Ref ref = body.screens.load();
  if (type == 0 || ref == 0) return false;
  const std::uint64_t stamp = stamp_for(body.filter_generation.load(), type);
  for (const Screen& screen : segment.at<Screens>(ref)->each) {
    if (screen.stamp.load(kAcquire) != stamp) continue;  // [screen]
    const bool matches = screen.program.matches(bytes);
    std::atomic_thread_fence(kAcquire);  // [screen]
    return !matches && screen.stamp.load(kRelaxed) == stamp;
  }
  return false;
}

void install_screens(const Attachment& bus, std::uint32_t subscriber,
                     std::span<const Filter> filters) {
  const Store& store = bus.store;
  SubscriberBody& body = Interests(store.segment, bus.subscribers.slot(subscriber)).body();
  const std::uint64_t generation = body.filter_generation.load();
  // With no filter nothing matches, and the list needs an entry to carry the generation.
  std::vector<TaggedPattern> texts = {{"false", generation}};
  for (const Filter& filter : filters) {
    if (filter.text().size() > kMaxKeyBytes) return;
    texts.push_back({filter.text(), generation});
  }
  if (body.screens.load() == 0) {
    const Block block = store.heap.allocate(sizeof(Screens));
    if (!block) return;
    zero_words(store.segment.at<Screens>(block.ref()), sizeof(Screens));
    store.setup.replace(body.screens, block);
  }
  if (!PatternList(store.segment, body.filters).store(texts, store.heap, store.setup)) return;

  // The types that its keys have come first, in case more suit the filters than there are screens.
  std::vector<TypeId> types;
  const auto add = [&](TypeId type) {
    if (type != 0 && std::ranges::find(types, type) == types.end()) types.push_back(type);
  };
  const Interests interests(store.segment, bus.subscribers.slot(subscriber));
  const std::uint32_t type_count = bus.header().type_count.load();
  for (std::uint32_t index = 0; type_count > Screens::kCount && index < interests.count();
       ++index) {
    const Key key = Key::from_id(store.segment, interests.progress(index).key.load());
    if (key) add(key.cell().type.load());
  }
  for (std::uint32_t type = type_count; type != 0; --type) add(static_cast<TypeId>(type));
  for (const TypeId type : types) {
    if (!add_screen(bus, *store.segment.at<Screens>(body.screens), generation, filters, type))
      break;
  }
}

void screen_new_type(const Attachment& bus, TypeId type) {
  const Segment& segment = bus.store.segment;
  for (std::uint32_t number = 0; number < bus.subscribers.limit(); ++number) {
    SubscriberSlot& slot = bus.subscribers.slot(number);
    if (!slot.is_open()) continue;
    SubscriberBody& body = Interests(segment, slot).body();
    const std::vector<TaggedPattern> texts = PatternList(segment, body.filters).load();
    if (texts.empty() || texts.front().tag != body.filter_generation.load()) continue;
    std::vector<Filter> filters;
    filters.reserve(texts.size());
    try {
      for (const TaggedPattern& text : texts) filters.emplace_back(text.pattern);
    } catch (const Error&) {
      continue;  // The subscriber is of a later release, whose language has more.
    }
    add_screen(bus, *segment.at<Screens>(body.screens), texts.front().tag, filters, type);
  }
}

}  // namespace latchbus::detail
