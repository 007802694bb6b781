#include "channel/publisher_filter.hpp"

#include <algorithm>

#include "heap/pattern_list.hpp"

namespace latchbus::detail {
namespace {

constexpr std::size_t kStepsToCompile = 32;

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

/// It does nothing if every place is taken, or the type has one.
void add_program(const Segment& segment, const SubscriberBody& body, std::uint64_t generation,
                 TypeId type, const FilterProgram& program) {
  auto& places = segment.at<PublisherFilters>(body.publisher_filters)->each;
  const std::uint64_t stamp = stamp_for(generation, type);
  const auto is_its = [&](const PublisherFilter& each) { return each.stamp.load() == stamp; };
  auto* const spare = std::ranges::find_if(
      places, [&](const PublisherFilter& each) { return each.stamp.load() >> 16 != generation; });
  if (spare == places.end() || std::ranges::any_of(places, is_its)) return;
  spare->stamp.store(0, kRelaxed);
  // [publisher filter] Pairs with the fence in `fails_publisher_filter`: whoever sees any of these
  // words also sees that the last stamp has gone.
  std::atomic_thread_fence(kRelease);
  store_words(&spare->program, &program, sizeof program);
  spare->stamp.store(stamp, kRelease);  // [publisher filter]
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

CompiledFilters::CompiledFilters(const SubscriberTable& subscribers, std::uint32_t subscriber,
                                 std::span<const Filter> filters)
    : subscribers_(subscribers),
      body_(ProgressTable(subscribers.cache(), subscribers.slot(subscriber)).body()),
      type_count_(subscribers.cache().segment.header().type_count.load()) {
  std::vector<bool> is_tried(type_count_ + 1);
  const auto compile = [&](std::uint32_t type) {
    if (type == 0 || type > type_count_ || is_tried[type]) return;
    is_tried[type] = true;
    if (programs_.size() == PublisherFilters::kCount) return;
    const auto id = static_cast<TypeId>(type);
    if (const auto program = compile_for(filters, subscribers.cache().types.schema(id))) {
      programs_.emplace_back(id, *program);
    }
  };
  // The types that its keys have come first, in case more suit the filters than there are places.
  if (type_count_ > PublisherFilters::kCount) {
    ProgressTable(subscribers.cache(), subscribers.slot(subscriber))
        .for_each([&](const Progress&, const Key& key) { compile(key.cell().type.load()); });
  }
  for (std::uint32_t type = type_count_; type != 0; --type) compile(type);
}

void CompiledFilters::install(std::span<const Filter> filters) const {
  const Cache& cache = subscribers_.cache();
  const std::uint64_t generation = body_.filter_generation.load();
  // With no filter nothing matches, and the list needs an entry to carry the generation.
  std::vector<TaggedPattern> texts = {{"false", generation}};
  for (const Filter& filter : filters) {
    if (filter.text().size() > kMaxKeyBytes) return;
    texts.push_back({filter.text(), generation});
  }
  if (body_.publisher_filters.load() == 0) {
    const Block block = cache.heap.allocate(sizeof(PublisherFilters));
    if (!block) return;
    zero_words(cache.segment.at<PublisherFilters>(block.ref()), sizeof(PublisherFilters));
    cache.setup.replace(body_.publisher_filters, block);
  }
  if (!PatternList(cache.segment, body_.filters).store(texts, cache.heap, cache.setup)) return;

  for (const auto& [type, program] : programs_) {
    add_program(cache.segment, body_, generation, type, program);
  }
  for (std::uint32_t type = cache.segment.header().type_count.load(); type > type_count_; --type) {
    const auto id = static_cast<TypeId>(type);
    if (const auto program = compile_for(filters, cache.types.schema(id))) {
      add_program(cache.segment, body_, generation, id, *program);
    }
  }
}

bool compile_publisher_filters_for(const SubscriberTable& subscribers, TypeId type,
                                   std::uint32_t& next, Slice& slice) {
  const Cache& cache = subscribers.cache();
  subscribers.for_each_subscriber([&](std::uint32_t number, const SubscriberSlot& slot) {
    if (number < next || slice.is_spent() || !slot.is_open()) return;
    next = number + 1;
    SubscriberBody& body = ProgressTable(cache, slot).body();
    const std::vector<TaggedPattern> texts = PatternList(cache.segment, body.filters).load();
    if (texts.empty() || texts.front().tag != body.filter_generation.load()) return;
    slice.spend(kStepsToCompile * texts.size());
    std::vector<Filter> filters;
    filters.reserve(texts.size());
    try {
      for (const TaggedPattern& text : texts) filters.emplace_back(text.pattern);
    } catch (const Error&) {
      return;  // The subscriber is of a later release, whose language has more.
    }
    if (const auto program = compile_for(filters, cache.types.schema(type))) {
      add_program(cache.segment, body, texts.front().tag, type, *program);
    }
  });
  return !slice.is_spent();
}

}  // namespace latchbus::detail
