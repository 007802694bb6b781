// What is kept on disk, apart from streams: persist, backup and salvage.
#include "commands.hpp"
#include "common/json_object.hpp"
#include "common/text.hpp"

namespace latchbus::tools::cli {

Bus open_bus_with_store(const Request& request) {
  const std::string remedy = ": latchbus --bus " + request.bus_name + " init --store-dir DIR";
  const std::optional<Bus> bus = request.find_bus();
  if (!bus) throw NotThere("there is no bus '" + request.bus_name + "'. To start it" + remedy);
  if (!bus->stats().store_dir.empty()) return *bus;
  throw std::runtime_error("bus '" + request.bus_name + "' has no store. To give it one" + remedy);
}

Status run_persist(const Request& request, Output& output) {
  if (!request.pattern) {
    if (request.undo || request.stream_options.sync) {
      throw std::invalid_argument("--undo and --sync need a PATTERN");
    }
    for (const std::string& pattern : request.open_bus().persisted()) {
      output.line(request.json ? JsonObject().text("pattern", pattern).str()
                               : quote_if_needed(pattern));
    }
    return Status::success;
  }
  validate_pattern(*request.pattern);
  Bus bus = open_bus_with_store(request);
  if (!request.undo) {
    bus.persist(*request.pattern, request.stream_options.sync.value_or(Sync::interval));
  } else if (!bus.unpersist(*request.pattern)) {
    throw NotThere("'" + *request.pattern + "' is not among the patterns that 'persist' lists");
  }
  return Status::success;
}

Status run_backup(const Request& request, Output& /*output*/) {
  open_bus_with_store(request).backup(request.backup_dir);
  return Status::success;
}

Status run_salvage(const Request& request, Output& output) {
  const SalvageReport salvaged = Bus::salvage(request.bus_options.store_dir);
  if (request.json) {
    output.line(JsonObject()
                    .number("kept", salvaged.kept)
                    .number("lost", salvaged.lost)
                    .json("repairs", json_strings(salvaged.repairs))
                    .str());
    return Status::success;
  }
  for (const std::string& repair : salvaged.repairs) output.line(printable(repair));
  output.line("kept " + counted(salvaged.kept, "record") + ", lost " +
              std::to_string(salvaged.lost));
  return Status::success;
}

}  // namespace latchbus::tools::cli
