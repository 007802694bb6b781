// The commands, apart from how they are spelled. Each checks its keys, patterns and files before it
// opens the bus, so that a mistake in them never creates one.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <latchbus/latchbus.hpp>

#include "import/options.hpp"
#include "output.hpp"
#include "recording/options.hpp"
#include "top/options.hpp"

namespace latchbus::tools::cli {

enum class Status : std::uint8_t { success = 0, not_there = 1, error = 2 };

/// What was asked for is absent, or did not come in time. The program ends with `not_there`.
struct NotThere : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// What the command line asked for. Each command reads the fields that it has options for.
struct Request {
  std::string bus_name = "default";
  bool json = false;

  std::string key;
  std::vector<std::string> keys;  ///< For `get`.
  std::int64_t amount = 1;
  std::optional<std::string> value;
  std::optional<std::string> file;
  std::optional<std::string> like;
  std::optional<std::string> type;
  std::vector<std::string> assignments;  ///< Each is FIELD=VALUE.
  bool raw = false;
  std::optional<Seq> seq;
  std::optional<Seq> if_seq;
  Seq from = 0;
  Seq to = 0;

  std::optional<std::string> pattern;
  std::optional<std::string> cursor;
  std::optional<std::string> cursor_file;
  KeyOptions key_options;
  BusOptions bus_options;
  bool prometheus = false;
  ImportOptions import_options;
  FileFormat export_format = FileFormat::json;
  bool dot = false;
  std::string node;
  bool waits_for_exit = false;
  TopOptions top_options;
  Duration bench_duration = std::chrono::seconds(2);

  std::vector<std::string> patterns;
  SubscriberOptions subscriber_options;
  std::vector<std::string> fields;
  bool csv = false;
  std::optional<std::uint64_t> count;
  Duration timeout = kForever;
  Duration call_timeout = std::chrono::seconds(10);

  std::string stream;
  std::string durable;
  StreamOptions stream_options;
  DurableOptions durable_options;
  From start;
  bool follow = false;
  bool undo = false;
  std::optional<std::string> target_bus;
  std::string prefix;
  double speed = 1;
  bool flat_out = false;
  recording::RecordingOptions recording_options;
  std::size_t recorder_depth = std::size_t{1} << 20;
  recording::PlaybackOptions playback_options;
  std::vector<std::string> exec;
  std::string backup_dir;

  [[nodiscard]] Bus open_or_create_bus() const { return open(bus_name, bus_options); }
  /// Throws `NotThere`, naming the buses that there are.
  [[nodiscard]] Bus open_bus(BusOptions options = {}) const;
  [[nodiscard]] std::optional<Bus> find_bus() const;
  /// Only `stream create` makes a stream, so that a mistyped name never does.
  [[nodiscard]] Stream stream_in(Bus bus) const { return bus.stream(stream, {.create = false}); }

  /// Commands open every bus through this, so that `sync_writes` knows of it.
  [[nodiscard]] Bus open(const std::string& name, const BusOptions& options = {}) const;
  /// Throws unless all that the command has stored or acknowledged is on the disk.
  void sync_writes() const;

 private:
  mutable std::vector<Bus> opened_;
};

using Command = Status (*)(const Request& request, Output& output);

// map_commands.cpp
Status run_put(const Request& request, Output& output);
Status run_get(const Request& request, Output& output);
Status run_del(const Request& request, Output& output);
Status run_ls(const Request& request, Output& output);
/// The VALUE, or the contents of `--file`.
std::string given_value(const Request& request);

// transaction_commands.cpp
Status run_get_many(const Request& request, Output& output);
Status run_incr(const Request& request, Output& output);
Status run_commit(const Request& request, Output& output);

// transfer_commands.cpp
Status run_import(const Request& request, Output& output);
Status run_export(const Request& request, Output& output);

// top_command.cpp
Status run_top(const Request& request, Output& output);

// node_commands.cpp
Status run_graph(const Request& request, Output& output);
Status run_wait(const Request& request, Output& output);

// bench_command.cpp
Status run_bench(const Request& request, Output& output);

// sub_command.cpp
Status run_sub(const Request& request, Output& output);

// call_command.cpp
Status run_call(const Request& request, Output& output);

// scan_commands.cpp
Status run_changed(const Request& request, Output& output);
Status run_changes(const Request& request, Output& output);

// version_commands.cpp
Status run_configure(const Request& request, Output& output);
Status run_history(const Request& request, Output& output);
Status run_diff(const Request& request, Output& output);
/// Throws `NotThere`, saying whether the version is gone, is an erase or never was.
Value require_version(const Bus& bus, const std::string& key, Seq seq);

// stream_commands.cpp
Status run_stream_create(const Request& request, Output& output);
Status run_stream_ls(const Request& request, Output& output);
Status run_stream_rm(const Request& request, Output& output);
Status run_stream_append(const Request& request, Output& output);
Status run_stream_read(const Request& request, Output& output);

// replay_command.cpp
Status run_stream_replay(const Request& request, Output& output);

// record_commands.cpp
Status run_record(const Request& request, Output& output);
Status run_stream_export(const Request& request, Output& output);

// play_command.cpp
Status run_play(const Request& request, Output& output);

// durable_commands.cpp
Status run_consume(const Request& request, Output& output);
Status run_durable_ls(const Request& request, Output& output);
Status run_durable_rewind(const Request& request, Output& output);
Status run_durable_rm(const Request& request, Output& output);

// store_commands.cpp
Status run_persist(const Request& request, Output& output);
Status run_backup(const Request& request, Output& output);
Status run_salvage(const Request& request, Output& output);
/// Throws, saying how to set a store up, unless the bus is there and has one.
Bus open_bus_with_store(const Request& request);

// bus_commands.cpp
Status run_init(const Request& request, Output& output);
Status run_info(const Request& request, Output& output);
Status run_check(const Request& request, Output& output);
Status run_trim(const Request& request, Output& output);
Status run_buses(const Request& request, Output& output);
Status run_destroy(const Request& request, Output& output);

}  // namespace latchbus::tools::cli
