#include "channel/publisher_filter.hpp"

#include <algorithm>

#include "heap/pattern_list.hpp"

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

/// False if every place is taken.
bool add_program(const SubscriberTable& subscribers, PublisherFilters& programs,
                 std::uint64_t generation, std::span<const Filter> filters, TypeId type) {
  auto* const spare = std::ranges::find_if(programs.each, [&](const PublisherFilter& each) {
    return each.stamp.load() >> 16 != generation;
  });
  if (spare == programs.each.end()) return false;
  if (const auto program = compile_for(filters, subscribers.cache().types.schema(type))) {
    spare->stamp.store(0, kRelaxed);
    // [publisher filter] Pairs with the fence in `fails_publisher_filter`: whoever sees any of
    // these words also sees that the last stamp has gone.
    std::atomic_thread_fence(kRelease);
    store_words(&spare->program, &*program, sizeof *program);
    spare->stamp.store(stamp_for(generation, type), kRelease);  // [publisher filter]
  }
  return true;
}

}  // namespace

bool fails_publisher_filter(const Segment& segment, const SubscriberBody& body, TypeId type,
                            std::span<const std::byte> bytes) noexcept {
  const Ref ref = body.publisher_filters.load();
  if (type == 0 || ref == 0) return false;
  const std::uint64_t stamp = stamp_for(body.filter_generation.load(), type);
  for (const PublisherFilter& each : segment.at<PublisherFilters>(ref)->each) {
    if (each.stamp.load(kAcquire) != stamp) continue;  // [publisher filter]
    const bool matches = each.program.matches(bytes);
    std::atomic_thread_fence(kAcquire);  // [publisher filter]
    return !matches && each.stamp.load(kRelaxed) == stamp;
  }
  return false;
}

void install_publisher_filters(const SubscriberTable& subscribers, std::uint32_t subscriber,
                               std::span<const Filter> filters) {
  const Cache& cache = subscribers.cache();
  SubscriberBody& body = ProgressTable(cache, subscribers.slot(subscriber)).body();
  const std::uint64_t generation = body.filter_generation.load();
  // With no filter nothing matches, and the list needs an entry to carry the generation.
  std::vector<TaggedPattern> texts = {{"false", generation}};
  for (const Filter& filter : filters) {
    if (filter.text().size() > kMaxKeyBytes) return;
    texts.push_back({filter.text(), generation});
  }
  if (body.publisher_filters.load() == 0) {
    const Block block = cache.heap.allocate(sizeof(PublisherFilters));
    if (!block) return;
    zero_words(cache.segment.at<PublisherFilters>(block.ref()), sizeof(PublisherFilters));
    cache.setup.replace(body.publisher_filters, block);
  }
  if (!PatternList(cache.segment, body.filters).store(texts, cache.heap, cache.setup)) return;

  // The types that its keys have come first, in case more suit the filters than there are places.
  std::vector<TypeId> types;
  const auto add = [&](TypeId type) {
    if (type != 0 && std::ranges::find(types, type) == types.end()) types.push_back(type);
  };
  const std::uint32_t type_count = cache.segment.header().type_count.load();
  if (type_count > PublisherFilters::kCount) {
    ProgressTable(cache, subscribers.slot(subscriber))
        .for_each(
            [&](const Progress& /*progress*/, const Key& key) { add(key.cell().type.load()); });
  }
  for (std::uint32_t type = type_count; type != 0; --type) add(static_cast<TypeId>(type));
  for (const TypeId type : types) {
    if (!add_program(subscribers, *cache.segment.at<PublisherFilters>(body.publisher_filters),
                     generation, filters, type))
      break;
  }
}

void compile_publisher_filters_for(const SubscriberTable& subscribers, TypeId type) {
  const Segment& segment = subscribers.cache().segment;
  subscribers.for_each_subscriber([&](std::uint32_t /*number*/, const SubscriberSlot& slot) {
    if (!slot.is_open()) return;
    SubscriberBody& body = ProgressTable(subscribers.cache(), slot).body();
    const std::vector<TaggedPattern> texts = PatternList(segment, body.filters).load();
    if (texts.empty() || texts.front().tag != body.filter_generation.load()) return;
    std::vector<Filter> filters;
    filters.reserve(texts.size());
    try {
      for (const TaggedPattern& text : texts) filters.emplace_back(text.pattern);
    } catch (const Error&) {
      return;  // The subscriber is of a later release, whose language has more.
    }
    add_program(subscribers, *segment.at<PublisherFilters>(body.publisher_filters),
                texts.front().tag, filters, type);
  });
}

}  // namespace latchbus::detail
