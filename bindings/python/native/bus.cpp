// The bus as a map, with its versions and upkeep, and the ways of following it.
#include "bindings.hpp"

namespace latchbus::python {
namespace {

using BusHandle = Handle<Bus>;

// Reports -----------------------------------------------------------------------------------------

py::object process_for(const ProcessStats& process) {
  return record("ProcessStats", {{"id", static_cast<unsigned>(process.id)},
                                 {"pid", process.pid},
                                 {"name", process.name},
                                 {"loaned_bytes", process.loaned_bytes},
                                 {"held_bytes", process.held_bytes}});
}

py::object subscriber_for(const SubscriberStats& subscriber) {
  return record("SubscriberStats", {{"pid", subscriber.pid},
                                    {"patterns", list_of(subscriber.patterns)},
                                    {"delivery", member_of("Delivery", subscriber.delivery)},
                                    {"lag", subscriber.lag},
                                    {"queued_bytes", subscriber.queued_bytes},
                                    {"missed", subscriber.missed},
                                    {"process", static_cast<unsigned>(subscriber.process)},
                                    {"node", subscriber.node}});
}

py::object publisher_for(const PublisherStats& publisher) {
  return record("PublisherStats", {{"process", static_cast<unsigned>(publisher.process)},
                                   {"pid", publisher.pid},
                                   {"node", publisher.node},
                                   {"key", publisher.key},
                                   {"type", publisher.type},
                                   {"exclusive", publisher.exclusive},
                                   {"has_template", publisher.has_template}});
}

py::object stats_for(const Stats& stats) {
  return record("Stats", {{"capacity_bytes", stats.capacity_bytes},
                          {"file_bytes", stats.file_bytes},
                          {"used_bytes", stats.used_bytes},
                          {"key_bytes", stats.key_bytes},
                          {"value_bytes", stats.value_bytes},
                          {"loaned_bytes", stats.loaned_bytes},
                          {"retained_bytes", stats.retained_bytes},
                          {"subscriber_bytes", stats.subscriber_bytes},
                          {"overhead_bytes", stats.overhead_bytes},
                          {"free_bytes", stats.free_bytes},
                          {"keys", stats.keys},
                          {"processes", list_of(stats.processes, process_for)},
                          {"publishers", list_of(stats.publishers, publisher_for)},
                          {"subscribers", list_of(stats.subscribers, subscriber_for)},
                          {"directory", stats.directory},
                          {"store_dir", stats.store_dir},
                          {"store_remembered", stats.store_remembered},
                          {"store_failure", stats.store_failure},
                          {"unlogged_writes", stats.unlogged_writes},
                          {"services", services_for(stats.services)}});
}

py::object residency_for(const Residency& residency) {
  return record("Residency", {{"mapped_bytes", residency.mapped_bytes},
                              {"locked_bytes", residency.locked_bytes},
                              {"huge_page_bytes", residency.huge_page_bytes},
                              {"huge_page_refusal", residency.huge_page_refusal}});
}

py::object check_for(const CheckReport& check) {
  return record("CheckReport", {{"damage", list_of(check.damage)},
                                {"unchecked", list_of(check.unchecked)},
                                {"stats", stats_for(check.stats)}});
}

py::object rules_for(const std::vector<Rule>& rules) {
  return list_of(rules, [](const Rule& rule) {
    return record(
        "Rule",
        {{"pattern", rule.pattern}, {"history", rule.options.history}, {"ttl", rule.options.ttl}});
  });
}

py::object key_hashes_for(const std::vector<KeyHash>& pairs) {
  const py::object type = from_package("KeyHash");
  return list_of(pairs, [&](const KeyHash& pair) { return type(pair.key, pair.hash); });
}

// The bus -----------------------------------------------------------------------------------------

BusOptions bus_options(const py::dict& chosen) {
  BusOptions options;
  read_option(chosen, "capacity_bytes", options.capacity_bytes);
  read_option(chosen, "preallocate_bytes", options.preallocate_bytes);
  read_option(chosen, "store_dir", options.store_dir);
  read_option(chosen, "sync_interval", options.sync_interval);
  read_option(chosen, "lock_timeout", options.lock_timeout);
  read_option(chosen, "group", options.group);
  read_option(chosen, "housekeeping_thread", options.housekeeping_thread);
  read_option(chosen, "create", options.create);
  read_option(chosen, "directory", options.directory);
  read_option(chosen, "remove_store", options.remove_store);
  read_option(chosen, "lock_memory", options.lock_memory);
  read_option(chosen, "wake_interval", options.wake_interval);
  read_option(chosen, "node", options.node);
  return options;
}

void bind_lifetime(py::module_& module) {
  module.def("open_bus", [](py::handle name, const py::dict& chosen) {
    const std::string_view text = text_of(name, "name");
    const BusOptions options = bus_options(chosen);
    const Bus bus = without_gil([&] { return Bus::open(text, options); });
    return BusHandle(bus, bus);
  });
  module.def("remove_bus", [](py::handle name, const py::dict& chosen) {
    const std::string_view text = text_of(name, "name");
    const BusOptions options = bus_options(chosen);
    return without_gil([&] { return Bus::remove(text, options); });
  });
  module.def("bus_names", [](const py::dict& chosen) {
    return list_of(Bus::names(bus_options(chosen).directory));
  });
}

Seq put(const BusHandle& self, py::handle key, py::handle data, py::handle schema) {
  const std::string_view name = text_of(key, "key");
  const Bytes bytes(data);
  const std::optional<Schema> type = schema_if_given(schema);
  return type ? self.slowly()->put_as(name, *type, bytes) : self.slowly()->put(name, bytes);
}

py::object put_if(const BusHandle& self, py::handle key, py::handle data, py::handle schema,
                  py::handle expected) {
  const std::string_view name = text_of(key, "key");
  const Bytes bytes(data);
  const Seq seq = whole_of(expected, "expected");
  const std::optional<Schema> type = schema_if_given(schema);
  const std::optional<Seq> won = type ? self.slowly()->put_as_if(name, *type, bytes, seq)
                                      : self.slowly()->put_if(name, bytes, seq);
  return to_python(won);
}

bool erase_if(const BusHandle& self, py::handle key, py::handle expected) {
  const std::string_view name = text_of(key, "key");
  const Seq seq = whole_of(expected, "expected");
  return self.slowly()->erase_if(name, seq);
}

py::object get(const BusHandle& self, py::handle key, py::handle seq) {
  const Bus bus = self.bus();
  const std::string_view name = text_of(key, "key");
  return wrap(seq.is_none() ? bus.get(name) : bus.get(name, whole_of(seq, "seq")), bus);
}

void configure(const BusHandle& self, py::handle pattern, const py::dict& chosen) {
  const std::string_view text = text_of(pattern, "pattern");
  KeyOptions options;
  read_option(chosen, "history", options.history);
  read_option(chosen, "ttl", options.ttl);
  self.slowly()->configure(text, options);
}

py::object diff(const BusHandle& self, py::handle key, py::handle from, py::handle to) {
  const std::string_view name = text_of(key, "key");
  const Seq base = whole_of(from, "from_seq");
  const Seq target = whole_of(to, "to_seq");
  const std::optional<Diff> found = self.slowly()->diff(name, base, target);
  return found ? to_python(found->bytes()) : py::none();
}

/// A listing with its place.
struct Walk {
  Listing listing;
  bool started = false;
  Listing::Iterator position{};

  std::optional<Value> next() {
    if (!started) {
      position = listing.begin();
      started = true;
    } else if (position != listing.end()) {
      ++position;
    }
    return position != listing.end() ? std::optional(*position) : std::nullopt;
  }
};

// Following ---------------------------------------------------------------------------------------

Handle<Subscriber> subscribe(const BusHandle& self, py::handle patterns, const py::dict& chosen) {
  const std::vector<std::string> texts = texts_of(patterns, "a pattern");
  SubscriberOptions options;
  read_option(chosen, "delivery", options.delivery);
  read_option(chosen, "start", options.start);
  read_option(chosen, "queue_depth", options.queue_depth);
  read_option(chosen, "queue_bytes", options.queue_bytes);
  read_option(chosen, "spin", options.spin);
  read_option(chosen, "keys_only", options.keys_only);
  read_option(chosen, "where", options.where);
  read_option(chosen, "report_unmatched", options.report_unmatched);
  read_option(chosen, "deadline", options.deadline);
  read_option(chosen, "report_writer_lost", options.report_writer_lost);
  std::optional<Kind> kinds;
  read_option(chosen, "kinds", kinds);
  if (kinds) options.kinds = *kinds;
  options.known = key_hashes_of(chosen["known"]);
  return open_from(self, [&](const Bus& bus) { return bus.subscribe(texts, options); });
}

void bind_subscriber(py::module_& module) {
  using Self = const Handle<Subscriber>&;
  bind_source<Subscriber>(module, "Subscriber")
      .def("add", taking_text(&Subscriber::add, "pattern"))
      .def("add_filter", taking_text(&Subscriber::add_filter, "a filter"))
      .def("remove_filter",
           [](Self self, py::handle id) {
             const FilterId number = filter_id_of(id);
             return self.slowly()->remove_filter(number);
           })
      .def("caught_up", [](Self self) { return self.quickly()->caught_up(); })
      .def("missed", [](Self self) { return self.quickly()->missed(); })
      .def("restart", [](Self self) { self.slowly()->restart(); });
}

/// Converts a position before the call that takes it begins its turn.
template <class Call>
auto at_position(Call call) {
  return [call](const Handle<WatchSet>& self, py::handle position) {
    return call(self, whole_of(position, "position"));
  };
}

void bind_watch_set(py::module_& module) {
  using Self = const Handle<WatchSet>&;
  bind_handle<WatchSet>(module, "WatchSet")
      .def("scan",
           [](Self self) {
             const auto scan = [](WatchSet& set) {
               const std::span<const std::size_t> changed = set.scan();
               return std::vector(changed.begin(), changed.end());
             };
             return report(self, scan, [](const auto& changed) { return list_of(changed); });
           })
      .def("key", at_position([](Self self, std::size_t at) {
             return std::string(self.quickly()->key(at));
           }))
      .def("get", at_position([](Self self, std::size_t at) {
             return wrap_read(self, [&] { return self.quickly()->get(at); });
           }))
      .def("hash", at_position([](Self self, std::size_t at) { return self.quickly()->hash(at); }))
      .def("add", taking_text(&WatchSet::add, "key"))
      .def("remove", at_position([](Self self, std::size_t at) { self.quickly()->remove(at); }))
      .def("size", [](Self self) { return self.quickly()->size(); });
}

Handle<WatchSet> watch(const BusHandle& self, py::handle keys, const py::dict& chosen) {
  const std::vector<std::string> names = texts_of(keys, "a key");
  WatchOptions options;
  read_option(chosen, "compare", options.compare);
  return open_from(self, [&](const Bus& bus) { return bus.watch(names, options); });
}

py::object changed(const BusHandle& self, py::handle pairs) {
  const std::vector<KeyHash> seen = key_hashes_of(pairs);
  return report(self, [&](const Bus& bus) { return bus.changed(seen); }, key_hashes_for);
}

py::object changes_since(const BusHandle& self, py::handle cursor, py::handle pattern) {
  const Cursor since = Cursor::parse(text_of(cursor, "a cursor"));
  const std::string_view text = text_of(pattern, "pattern");
  const Changes changes = self.slowly()->changes_since(since, text);
  return record("Changes", {{"keys", key_hashes_for(changes.keys)},
                            {"cursor", from_package("Cursor")(changes.cursor.text())},
                            {"reset", changes.reset}});
}

}  // namespace

BusClass bind_bus(py::module_& module) {
  using Self = const BusHandle&;
  bind_lifetime(module);
  bind_handle<Walk>(module, "Listing").def("next", [](const Handle<Walk>& self) {
    return wrap_read(self, [&] { return self.quickly()->next(); });
  });
  return bind_handle<Bus>(module, "Bus")
      .def("identity", [](Self self) { return self.bus().identity(); })
      .def("put", put)
      .def("put_if", put_if)
      .def("erase", taking_text(&Bus::erase, "key"))
      .def("erase_if", erase_if)
      .def("get", get)
      .def("list",
           [](Self self, py::handle pattern) {
             return Handle(Walk{self.bus().list(text_of(pattern, "pattern"))}, self.bus());
           })
      .def("alive",
           [](Self self, std::uint32_t writer) { return self.bus().alive(WriterId{writer}); })
      .def("configure", configure)
      .def("rules", [](Self self) { return report(self, &Bus::rules, rules_for); })
      .def("version_state",
           [](Self self, py::handle key, py::handle seq) {
             return member_of("VersionState",
                              self.bus().version_state(text_of(key, "key"), whole_of(seq, "seq")));
           })
      .def("history",
           [](Self self, py::handle key) {
             return list_of(self.bus().history(text_of(key, "key")));
           })
      .def("diff", diff)
      .def("stats", [](Self self) { return report(self, &Bus::stats, stats_for); })
      .def("residency", [](Self self) { return report(self, &Bus::residency, residency_for); })
      .def("trim", [](Self self) { return self.slowly()->trim(); })
      .def("maintain", [](Self self) { self.slowly()->maintain(); })
      .def("wake_sleepers", [](Self self) { self.slowly()->wake_sleepers(); })
      .def("check", [](Self self) { return report(self, &Bus::check, check_for); });
}

void bind_following(py::module_& module, BusClass& bus_class) {
  using Self = const Handle<Reader<>>&;
  bind_handle<Reader<>>(module, "Reader")
      .def("read",
           [](Self self) { return wrap_read(self, [&] { return self.quickly()->read(); }); })
      .def("writer_alive", [](Self self) { return self.quickly()->writer_alive(); });
  bind_subscriber(module);
  bind_watch_set(module);
  bus_class
      .def("reader",
           [](const BusHandle& self, py::handle key) {
             return Handle(self.bus().reader(text_of(key, "key")), self.bus());
           })
      .def("subscribe", subscribe)
      .def("watch", watch)
      .def("changed", changed)
      .def("changes_since", changes_since);
}

}  // namespace latchbus::python
