// Stored keys, streams and durables.
#include "bindings.hpp"

namespace latchbus::python {
namespace {

using BusHandle = Handle<Bus>;
using StreamHandle = Handle<Stream>;

From place_from(py::handle place) {
  const py::object time = place.attr("time");
  if (time.is_none()) return From::at(whole_of(place.attr("offset"), "offset"));
  return From::at(WallClock::time_point(duration_of(time, "time")));
}

py::object durable_for(const DurableInfo& info) {
  const DurableOptions& options = info.options;
  return record("DurableInfo", {{"name", info.name},
                                {"pattern", options.pattern},
                                {"where", options.where},
                                {"ack_wait", options.ack_wait},
                                {"max_deliveries", options.max_deliveries},
                                {"dead_letter", options.dead_letter},
                                {"ordered_by_key", options.ordered_by_key},
                                {"max_pending", options.max_pending},
                                {"acknowledged", info.acknowledged},
                                {"lag", info.lag},
                                {"pending", info.pending},
                                {"redelivered", info.redelivered},
                                {"dead_letters", info.dead_letters},
                                {"lost", info.lost}});
}

py::object stream_for(const StreamInfo& info) {
  const StreamOptions& options = info.options;
  return record("StreamInfo", {{"name", info.name},
                               {"pattern", options.pattern},
                               {"sync", member_of("Sync", options.sync.value_or(Sync::interval))},
                               {"max_bytes", options.max_bytes},
                               {"max_age", options.max_age},
                               {"until_acknowledged", options.until_acknowledged},
                               {"segment_bytes", options.segment_bytes},
                               {"first", info.first},
                               {"last", info.last},
                               {"synced", info.synced},
                               {"disk_bytes", info.disk_bytes},
                               {"durables", list_of(info.durables, durable_for)},
                               {"failure", info.failure}});
}

StreamHandle open_stream(const BusHandle& self, py::handle name, const py::dict& chosen) {
  const std::string_view text = text_of(name, "name");
  StreamOptions options;
  read_option(chosen, "pattern", options.pattern);
  read_option(chosen, "sync", options.sync);
  read_option(chosen, "max_bytes", options.max_bytes);
  read_option(chosen, "max_age", options.max_age);
  read_option(chosen, "until_acknowledged", options.until_acknowledged);
  read_option(chosen, "segment_bytes", options.segment_bytes);
  read_option(chosen, "create", options.create);
  return open_from(self, [&](Bus& bus) { return bus.stream(text, options); });
}

Handle<Durable> open_durable(const StreamHandle& self, py::handle name, py::handle start,
                             const py::dict& chosen) {
  const std::string_view text = text_of(name, "name");
  DurableOptions options;
  options.from = place_from(start);
  read_option(chosen, "pattern", options.pattern);
  read_option(chosen, "where", options.where);
  read_option(chosen, "ack_wait", options.ack_wait);
  read_option(chosen, "max_deliveries", options.max_deliveries);
  read_option(chosen, "dead_letter", options.dead_letter);
  read_option(chosen, "ordered_by_key", options.ordered_by_key);
  read_option(chosen, "max_pending", options.max_pending);
  read_option(chosen, "create", options.create);
  return open_from(self, [&](Stream& stream) { return stream.durable(text, options); });
}

py::object salvage(py::handle store_dir) {
  const std::filesystem::path path = path_of(store_dir);
  const SalvageReport done = without_gil([&] { return Bus::salvage(path); });
  return record("SalvageReport",
                {{"repairs", list_of(done.repairs)}, {"kept", done.kept}, {"lost", done.lost}});
}

void bind_stream(py::module_& module) {
  using Self = const StreamHandle&;
  bind_handle<Stream>(module, "Stream")
      .def("append",
           [](Self self, py::handle data, py::handle key) {
             const Bytes bytes(data);
             const std::string_view name = text_of(key, "key");
             return self.slowly()->append(bytes, name);
           })
      .def("sync", [](Self self) { self.slowly()->sync(); })
      .def("read",
           [](Self self, py::handle start) {
             const From from = place_from(start);
             return open_from(self, [&](const Stream& stream) { return stream.read(from); });
           })
      .def("durable", open_durable)
      .def("rewind",
           [](Self self, py::handle durable, py::handle start) {
             const std::string_view name = text_of(durable, "durable");
             const From from = place_from(start);
             self.slowly()->rewind(name, from);
           })
      .def("remove_durable", taking_text(&Stream::remove_durable, "name"))
      .def("info", [](Self self) { return report(self, &Stream::info, stream_for); });
}

}  // namespace

void bind_streams(py::module_& module, BusClass& bus_class) {
  using Self = const BusHandle&;
  bind_source<StreamReader>(module, "StreamReader");
  bind_source<Durable>(module, "Durable").def("info", [](const Handle<Durable>& self) {
    return report(self, &Durable::info, durable_for);
  });
  bind_stream(module);

  module.def("salvage", salvage);
  bus_class
      .def("persist",
           [](Self self, py::handle pattern, int sync) {
             const std::string_view text = text_of(pattern, "pattern");
             self.slowly()->persist(text, static_cast<Sync>(sync));
           })
      .def("unpersist", taking_text(&Bus::unpersist, "pattern"))
      .def("persisted",
           [](Self self) {
             return report(self, &Bus::persisted, [](const auto& all) { return list_of(all); });
           })
      .def("sync", [](Self self) { self.slowly()->sync(); })
      .def("sync_own_writes", [](Self self) { self.slowly()->sync_own_writes(); })
      .def("backup",
           [](Self self, py::handle directory) {
             const std::filesystem::path path = path_of(directory);
             self.slowly()->backup(path);
           })
      .def("stream", open_stream)
      .def("remove_stream", taking_text(&Bus::remove_stream, "name"))
      .def("streams", [](Self self) {
        return report(self, &Bus::streams,
                      [](const auto& all) { return list_of(all, stream_for); });
      });
}

}  // namespace latchbus::python
