// Events, filters and indexes of filters, which need no bus.
#include "options.hpp"
#include "report.hpp"
#include "types.hpp"

using namespace latchbus;
using namespace latchbus::c;

struct latchbus_event {
  Event event;
};

struct latchbus_filter {
  Filter filter;
};

struct latchbus_filter_index {
  FilterIndex index;
};

namespace {

Event& event_of(latchbus_event* handle) { return given(handle, "event").event; }
const Filter& filter_of(const latchbus_filter* handle) { return given(handle, "filter").filter; }

template <class Handle>
auto& index_of(Handle* handle) {
  return given(handle, "index").index;
}

latchbus_status set(latchbus_event* event, uint32_t attribute, const Scalar& value) noexcept {
  return call([&] { event_of(event).set(Attribute{attribute}, value); });
}

latchbus_filter_index_stats stats_for(Report& report, const FilterIndexStats& stats) {
  return {.filters = stats.filters,
          .bytes = stats.bytes,
          .trees = stats.trees,
          .rebuilds = stats.rebuilds,
          .rebuilding = stats.rebuilding,
          .simd = report.text(stats.simd)};
}

}  // namespace

// Events ------------------------------------------------------------------------------------------

latchbus_status latchbus_event_new(const latchbus_schema* schema, latchbus_event** event) {
  return create(event, [&] {
    return new latchbus_event{schema != nullptr ? Event(schema_from(schema)) : Event()};
  });
}

void latchbus_event_free(latchbus_event* event) { delete event; }

void latchbus_event_clear(latchbus_event* event) {
  if (event != nullptr) event->event.clear();
}

latchbus_status latchbus_event_attribute(latchbus_event* event, const char* name,
                                         uint32_t* attribute) {
  return call([&] {
    give(attribute, static_cast<uint32_t>(event_of(event).attribute(text_of(name, "name"))));
  });
}

latchbus_status latchbus_event_set_bool(latchbus_event* event, uint32_t attribute, bool value) {
  return set(event, attribute, value);
}

latchbus_status latchbus_event_set_int(latchbus_event* event, uint32_t attribute, int64_t value) {
  return set(event, attribute, value);
}

latchbus_status latchbus_event_set_uint(latchbus_event* event, uint32_t attribute, uint64_t value) {
  return set(event, attribute, value);
}

latchbus_status latchbus_event_set_double(latchbus_event* event, uint32_t attribute, double value) {
  return set(event, attribute, value);
}

latchbus_status latchbus_event_set_string(latchbus_event* event, uint32_t attribute,
                                          const char* value) {
  return call([&] { return set(event, attribute, text_of(value, "value")); });
}

latchbus_status latchbus_event_read_json(latchbus_event* event, const void* text, size_t size) {
  return call([&] {
    const std::span letters = span_of(static_cast<const char*>(text), size, "text");
    return event_of(event).read_json({letters.data(), letters.size()});
  });
}

bool latchbus_can_read_json() { return Event::can_read_json(); }

latchbus_status latchbus_event_read_struct(latchbus_event* event, const void* data, size_t size) {
  return call([&] { event_of(event).read_struct(bytes_of(data, size)); });
}

// Filters -----------------------------------------------------------------------------------------

latchbus_status latchbus_filter_new(const char* text, latchbus_filter** filter) {
  return create(filter, [&] { return new latchbus_filter{Filter(text_of(text, "text"))}; });
}

void latchbus_filter_free(latchbus_filter* filter) { delete filter; }

const char* latchbus_filter_text(const latchbus_filter* filter) {
  return filter != nullptr ? filter->filter.text().c_str() : "";
}

latchbus_status latchbus_filter_attributes(const latchbus_filter* filter,
                                           const latchbus_strings** names) {
  return create(names, [&] { return report_of(filter_of(filter).attributes()); });
}

latchbus_status latchbus_filter_matches(const latchbus_filter* filter, latchbus_event* event,
                                        bool* matches) {
  return call([&] { give(matches, filter_of(filter).matches(event_of(event))); });
}

latchbus_status latchbus_filter_check(const latchbus_filter* filter,
                                      const latchbus_schema* schema) {
  return call([&] { filter_of(filter).check(schema_from(schema)); });
}

// Indexes -----------------------------------------------------------------------------------------

latchbus_status latchbus_filter_index_new(const latchbus_filter_index_options* options,
                                          latchbus_filter_index** index) {
  return create(index, [&] {
    const Flags flags(read_options(options).flags, LATCHBUS_FILTER_INDEX_NOT_ADAPTIVE);
    return new latchbus_filter_index{
        FilterIndex({.adaptive = !flags.has(LATCHBUS_FILTER_INDEX_NOT_ADAPTIVE)})};
  });
}

void latchbus_filter_index_free(latchbus_filter_index* index) { delete index; }

latchbus_status latchbus_filter_index_add(latchbus_filter_index* index, const char* filter,
                                          latchbus_filter_id* id) {
  return call([&] { give(id, index_of(index).add(text_of(filter, "filter"))); });
}

latchbus_status latchbus_filter_index_remove(latchbus_filter_index* index, latchbus_filter_id id) {
  return call([&] { return index_of(index).remove(id); });
}

latchbus_status latchbus_filter_index_match(const latchbus_filter_index* index,
                                            latchbus_event* event, const latchbus_filter_id** ids,
                                            size_t* count) {
  return lend(ids, count, [&] { return index_of(index).match(event_of(event)); });
}

latchbus_status latchbus_filter_index_check(const latchbus_filter_index* index,
                                            const latchbus_schema* schema) {
  return call([&] { index_of(index).check(schema_from(schema)); });
}

latchbus_status latchbus_filter_index_rebuild(latchbus_filter_index* index) {
  return call([&] { index_of(index).rebuild(); });
}

size_t latchbus_filter_index_size(const latchbus_filter_index* index) {
  return index != nullptr ? index->index.size() : 0;
}

latchbus_status latchbus_filter_index_get_stats(const latchbus_filter_index* index,
                                                const latchbus_filter_index_stats** stats) {
  return create(stats, [&] { return report_of(index_of(index).stats(), stats_for); });
}
