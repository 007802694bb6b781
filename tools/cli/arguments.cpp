#include "arguments.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <stdexcept>

#include <CLI/CLI.hpp>

#include "common/quantities.hpp"
#include "common/value_type.hpp"
#include "option_values.hpp"

namespace latchbus::tools::cli {
namespace {

// Keys and values can be any text, but CLI11 gives a meaning to some words, such as `++`, `[a,b]`
// and the empty one. Those pass through it behind this prefix.
constexpr char kShield = '\x01';

/// The words as CLI11 takes them: shielded, and last first.
std::vector<std::string> shielded(const std::vector<std::string>& words) {
  std::vector<std::string> result;
  bool options_ended = false;
  for (const std::string& word : words) {
    if (word == "--" && !options_ended) {
      options_ended = true;
      continue;
    }
    // All that follows `--exec` is the command, even a `--`, unless that comes first.
    const bool starts_command = !result.empty() && result.back().starts_with("--exec");
    options_ended = options_ended || starts_command;
    // `-h` is their only short option, so after `put KEY`, `append STREAM` or `call SERVICE` any
    // other such word is the value.
    const std::string command = result.size() >= 2 ? result[result.size() - 2] : "";
    const bool is_dashed_value = (command == "put" || command == "append" || command == "call") &&
                                 word.starts_with('-') && !word.starts_with("--") && word != "-h";
    const bool is_special = word.empty() || word == "++" || word == "{}" || word == "%%" ||
                            word.starts_with('[') || word.starts_with(kShield);
    result.push_back(options_ended || is_dashed_value || is_special ? kShield + word : word);
    // CLI11 would fill an empty `--option=` from the next word.
    if (result.back().starts_with("--") && word.find('=') == word.size() - 1) {
      result.back() += kShield;
    }
  }
  std::ranges::reverse(result);
  return result;
}

std::string unshielded(const std::string& word) {
  return word.substr(word.starts_with(kShield) ? 1 : 0);
}

/// CLI11 lists the words that it could not place last first, and takes none for a command.
std::string fault_of(const CLI::ParseError& error, const CLI::App& innermost) {
  const std::vector<std::string> unplaced = innermost.remaining();
  if (dynamic_cast<const CLI::ExtrasError*>(&error) == nullptr || unplaced.empty()) {
    return error.what();
  }
  const std::string word = "'" + unplaced.front() + "'";
  if (unplaced.front().starts_with('-')) return word + " is not an option";
  const bool has_commands =
      !innermost.get_subcommands([](const CLI::App*) { return true; }).empty();
  if (has_commands) return word + " is not a command";
  return word + " is a word too many. Quote a pattern, or a value that has spaces";
}

/// Adds an option or an operand, whose text goes through `parse` into `field`.
template <class Field, class Parse = std::identity>
CLI::Option* add(CLI::App& app, const std::string& name, const std::string& placeholder,
                 const std::string& help, Field& field, Parse parse = {}) {
  const auto store = [&field, parse, name](const CLI::results_t& words) {
    try {
      field = parse(unshielded(words.back()));
    } catch (const std::invalid_argument& error) {
      throw CLI::ValidationError(name, error.what());
    }
    return true;
  };
  return app.add_option(name, store, help)->type_name(placeholder);
}

/// Adds an option that may be repeated, or an operand of one word or more.
CLI::Option* add_list(CLI::App& app, const std::string& name, const std::string& placeholder,
                      const std::string& help, std::vector<std::string>& list) {
  const auto store = [&list](const CLI::results_t& words) {
    for (const std::string& word : words) list.push_back(unshielded(word));
    return true;
  };
  CLI::Option* option = app.add_option(name, store, help)->type_name(placeholder);
  if (name.starts_with('-')) return option->take_all();
  return option->expected(1, -1)->allow_extra_args()->required();
}

template <class Field>
CLI::Option* add_flag(CLI::App& app, const std::string& name, const std::string& help, Field& field,
                      Field value) {
  return app.add_flag_callback(name, [&field, value] { field = value; }, help);
}

class Grammar {
 public:
  explicit Grammar(Invocation& invocation) : invocation_(invocation), request_(invocation.request) {
    app_.set_version_flag("--version", "latchbus " LATCHBUS_CLI_VERSION, "Print the version");
    app_.require_subcommand(0, 1);
    app_.get_formatter()->label("SUBCOMMAND", "COMMAND");
    app_.get_formatter()->column_width(24);
    add_common_options(app_);
    add_map_commands();
    add_sub_command();
    add_call_command();
    add_scan_commands();
    add_version_commands();
    add_transfer_commands();
    add_recording_commands();
    add_top_command();
    add_node_commands();
    add_stream_commands();
    add_durable_commands();
    add_store_commands();
    add_bus_commands();
    add_bench_command();
    app_.footer(
        "Buses live under $LATCHBUS_DIR, by default /dev/shm.\n"
        "In a pattern, + stands for one level of a key and # for the rest: 'arm/+/angle', "
        "'arm/#'.\n"
        "Exit status: 0 for success, 1 for \"not there\" or a time-out, 2 for any error.\n"
        "Run 'latchbus COMMAND --help' for a command's options.");
  }

  void parse(const std::vector<std::string>& words) {
    try {
      app_.parse(shielded(words));
      if (invocation_.command == nullptr) throw CLI::RequiredError("A command");
    } catch (const CLI::CallForVersion& version) {
      invocation_.command = nullptr;
      invocation_.help = std::string(version.what()) + '\n';
    } catch (const CLI::CallForHelp&) {
      invocation_.command = nullptr;
      invocation_.help = app_.help();
    } catch (const CLI::ParseError& error) {
      std::string path;
      const CLI::App* app = &app_;
      while (!app->get_subcommands().empty()) {
        app = app->get_subcommands().front();
        path += app->get_name() + ' ';
      }
      std::string message = fault_of(error, *app);
      std::erase(message, kShield);
      throw std::invalid_argument(message + ". See 'latchbus " + path + "--help'");
    }
  }

 private:
  void add_common_options(CLI::App& app) {
    add(app, "--bus", "BUS", "The bus to use: by default $LATCHBUS_BUS, or else 'default'",
        request_.bus_name);
    add_flag(app, "--json", "Print one JSON object a line", request_.json, true);
  }

  /// With no `command`, it is a group of others, such as `stream`.
  CLI::App& add_command(CLI::App& parent, const std::string& name, const std::string& help,
                        Command command) {
    CLI::App& app = *parent.add_subcommand(name, help)->group("Commands");
    if (command != nullptr) app.callback([this, command] { invocation_.command = command; });
    add_common_options(app);
    return app;
  }

  CLI::App& add_command(const std::string& name, const std::string& help, Command command) {
    return add_command(app_, name, help, command);
  }

  CLI::App& add_command_on_stream(CLI::App& parent, const std::string& name,
                                  const std::string& help, Command command) {
    CLI::App& app = add_command(parent, name, help, command);
    add(app, "STREAM", "", "The stream's name", request_.stream)->required();
    return app;
  }

  void add_value(CLI::App& app) {
    add(app, "VALUE", "", "The value. If it starts with --, write -- before it", request_.value);
    add(app, "--file", "FILE", "Take the value from a file, or with - from standard input",
        request_.file);
  }

  void add_ending(CLI::App& app) {
    add(app, "--count", "N", "End after this many lines", request_.count, parse_number);
    add(app, "--timeout", "SECONDS", "End with status 1 after this long in all", request_.timeout,
        parse_seconds);
  }

  void add_start(CLI::App& app, const std::string& lead) {
    add(app, "--from", "PLACE", lead + ": oldest, end, an offset, a time, or an age such as 10m",
        request_.start, parse_place);
  }

  CLI::Option* add_sync(CLI::App& app) {
    return add(app, "--sync", "interval|always", "With always, each write waits for the disk",
               request_.stream_options.sync, parse_sync);
  }

  CLI::App& add_key_command(const std::string& name, const std::string& help, Command command) {
    CLI::App& app = add_command(name, help, command);
    add(app, "KEY", "", "A key, such as arm/pose", request_.key)->required();
    return app;
  }

  void add_map_commands() {
    CLI::App& put = add_key_command("put", "Write a value and print its sequence number", run_put);
    add_value(put);
    add(put, "--type", "TYPE", "One of " + std::string(kTypeWords) + ", or a file with a schema",
        request_.type);
    add_list(put, "--set", "FIELD=VALUE", "Change one field, and keep the rest. May be repeated",
             request_.assignments);
    add(put, "--like", "KEY", "Give the value the type that this key has", request_.like);
    add_flag(put, "--raw", "For a typed key: the value is its bytes, not JSON", request_.raw, true);
    add(put, "--if-seq", "N", "Write only if the key is at this number; 0 means if it is absent",
        request_.if_seq, parse_number);

    CLI::App& get = add_command("get", "Print a value: when piped, exactly its bytes", run_get);
    add_list(get, "KEY", "",
             "A key, such as arm/pose. Several are read at one instant, a line each",
             request_.keys);
    add(get, "--seq", "N", "That version instead of the latest", request_.seq, parse_number);

    CLI::App& del = add_key_command("del", "Erase a key", run_del);
    add(del, "--if-seq", "N", "Erase only if the key is at this number", request_.if_seq,
        parse_number);

    CLI::App& incr = add_key_command("incr", "Add to an integer, and print the sum", run_incr);
    add(incr, "AMOUNT", "", "By default 1. It may be negative", request_.amount,
        parse_signed_number);

    CLI::App& commit =
        add_command("commit", "Change several keys, all or none, from JSON Lines", run_commit);
    add(commit, "FILE", "",
        R"(By default standard input. A line is such as {"key":"cash","value":"90","if_seq":4})",
        request_.file);

    CLI::App& ls = add_command("ls", "List keys with their number, size and value", run_ls);
    add(ls, "PATTERN", "", "Which keys; by default all", request_.pattern);
  }

  void add_sub_command() {
    CLI::App& sub = add_command("sub", "Print the current values, then each update", run_sub);
    add_list(sub, "PATTERN", "", "Which keys: one pattern or more", request_.patterns);
    SubscriberOptions& options = request_.subscriber_options;
    add_flag(sub, "--latest", "Queue nothing: give each changed key's latest value",
             options.delivery, Delivery::latest);
    CLI::Option* now = add_flag(sub, "--now", "Skip the current values", options.start, Start::now);
    add(sub, "--known", "FILE", "Skip the current values that these HASH KEY lines match",
        request_.file)
        ->excludes(now);
    add(sub, "--kinds", "LIST", "Only these of created,updated,erased,stale,writer_lost",
        options.kinds, parse_kinds);
    CLI::Option* keys_only =
        add_flag(sub, "--keys-only", "Leave out the values", options.keys_only, true);
    add(sub, "--fields", "LIST", "Only these fields, as columns: 'x,y,joints[2].angle'",
        request_.fields, parse_list)
        ->excludes(keys_only);
    add_flag(sub, "--csv", "Print a table of the time, key, number and fields", request_.csv, true)
        ->excludes(keys_only);
    CLI::Option* where =
        add(sub, "--where", "EXPR", "Only values that satisfy a filter: 'price > 50'",
            options.where, parse_filter);
    add_flag(sub, "--unmatched", "Tell when a key stops satisfying the filter",
             options.report_unmatched, true)
        ->needs(where);
    add(sub, "--deadline", "SECONDS", "Tell when a key has had no value for this long",
        options.deadline, parse_seconds);
    add_flag(sub, "--writer-lost", "Tell when a key's last publisher closes or dies",
             options.report_writer_lost, true);
    add_ending(sub);
  }

  void add_call_command() {
    CLI::App& call = add_command("call", "Call a service, and print its reply", run_call);
    add(call, "SERVICE", "", "The service's name", request_.key)->required();
    add_value(call);
    add_flag(call, "--raw", "For a typed service: value and reply are bytes, not JSON",
             request_.raw, true);
    add(call, "--timeout", "SECONDS", "End with status 1 after this long; by default 10",
        request_.call_timeout, parse_seconds);
  }

  void add_scan_commands() {
    CLI::App& changed = add_command(
        "changed", "Read HASH KEY lines and print those that differ, in that form", run_changed);
    add(changed, "FILE", "", "By default standard input. The hash 0 stands for no such key",
        request_.file);

    CLI::App& changes = add_command(
        "changes", "Print HASH KEY for each key that changed since a cursor", run_changes);
    add(changes, "PATTERN", "", "Which keys; by default all", request_.pattern);
    CLI::Option* cursor =
        add(changes, "--cursor", "TEXT", "The cursor that an earlier run printed", request_.cursor);
    add(changes, "--cursor-file", "FILE", "Keep the cursor in this file, which need not exist yet",
        request_.cursor_file)
        ->excludes(cursor);
  }

  void add_version_commands() {
    CLI::App& configure =
        add_command("configure", "Set how keys are kept, or list the rules", run_configure);
    add(configure, "PATTERN", "", "Which keys. Leave it out to list the rules", request_.pattern);
    add(configure, "--history", "N", "Versions to keep, the latest included",
        request_.key_options.history, parse_history);
    add(configure, "--ttl", "SECONDS", "Erase a value once it is this old; 0 means never",
        request_.key_options.ttl, parse_time_to_live);

    add_key_command("history", "List a key's kept versions, oldest first", run_history);

    CLI::App& diff =
        add_key_command("diff", "Show the fields or bytes that differ between versions", run_diff);
    add(diff, "FROM", "", "The sequence number of one version", request_.from, parse_number)
        ->required();
    add(diff, "TO", "", "That of the other", request_.to, parse_number)->required();
  }

  void add_transfer_commands() {
    CLI::App& import = add_command("import", "Load an export, JSON or CSV", run_import);
    ImportOptions& options = request_.import_options;
    add(import, "FILE", "", "The file, or - for standard input", request_.file)->required();
    add(import, "--key", "TEMPLATE", "Each record's key, from its fields: 'ticks/{symbol}'",
        options.key_template);
    add_flag(import, "--dry-run", "Check and count the records, and write nothing", options.dry_run,
             true);
    add_flag(import, "--skip-streamed", "Leave out the keys that a stream takes",
             options.skips_streamed, true);
    add(import, "--format", "csv|json", "By default the contents decide", options.format,
        parse_file_format);
    add(import, "--encoding", "NAME", "For a file that is not Unicode, such as windows-1252",
        options.encoding);
    add(import, "--delimiter", "CHARACTER", "What parts the cells of a CSV row, or tab",
        options.delimiter, parse_delimiter);
    add(import, "--decimal", "point|comma", "The decimal mark of CSV numbers such as 1,250",
        options.decimal_mark, parse_decimal_mark);
    add(import, "--text", "COLUMNS", "CSV columns to keep as text, with commas between",
        options.text_columns, parse_list);
    add(import, "--number", "COLUMNS", "CSV columns whose doubtful cells, such as 1E5, are numbers",
        options.number_columns, parse_list);
    add_flag(import, "--keep-case", "Do not turn CSV column names into lower case",
             options.keep_case, true);

    CLI::App& exporter =
        add_command("export", "Print values in a form that import restores", run_export);
    add(exporter, "PATTERN", "", "Which keys; by default all", request_.pattern);
    add(exporter, "--format", "csv|jsonl", "A table, or by default JSON Lines",
        request_.export_format, parse_file_format);
  }

  void add_mcap_output(CLI::App& app) {
    recording::RecordingOptions& options = request_.recording_options;
    add(app, "-o,--output", "FILE", "The MCAP file to write", options.path)->required();
    add_flag(app, "--force", "Overwrite it if it exists", options.overwrite, true);
    add(app, "--count", "N", "End after this many messages", request_.count, parse_number);
    add(app, "--compression", "zstd|lz4|none", "By default zstd", options.compression,
        parse_compression);
    add(app, "--split-size", "SIZE", "Go on in a new file at this size", options.split_bytes,
        parse_split_size);
    add(app, "--split-time", "SECONDS", "Go on in a new file after this long", options.split_time,
        parse_split_time);
    CLI::Option* images =
        add_list(app, "--image", "PATTERN",
                 "Write these keys' tensors as pictures. May be repeated", options.images);
    add_flag(app, "--bgr", "Their colours are blue first, as OpenCV's", options.is_bgr, true)
        ->needs(images);
  }

  void add_pace(CLI::App& app) {
    CLI::Option* speed =
        add(app, "--speed", "FACTOR", "Go this many times as fast", request_.speed, parse_speed);
    add_flag(app, "--flat-out", "Leave no gaps, but wait for slow subscribers", request_.flat_out,
             true)
        ->excludes(speed);
    add(app, "--count", "N", "End after this many messages", request_.count, parse_number);
    add(app, "--prefix", "TEXT", "Put this before each key, such as replay/", request_.prefix,
        parse_prefix);
  }

  void add_recording_commands() {
    CLI::App& record =
        add_command("record", "Write the current values and each update to MCAP", run_record);
    add_list(record, "PATTERN", "", "Which keys: one pattern or more", request_.patterns);
    add_mcap_output(record);
    add(record, "--duration", "SECONDS", "End after this long", request_.timeout, parse_seconds);
    add(record, "--queue-depth", "N", "Updates that may wait for it; by default up to 1048576",
        request_.recorder_depth, parse_number);
    add(record, "--queue-bytes", "SIZE", "Large values that may wait; by default up to 256M",
        request_.subscriber_options.queue_bytes, parse_size);

    CLI::App& play = add_command("play", "Publish what MCAP files have, at their pace", run_play);
    recording::PlaybackOptions& options = request_.playback_options;
    add_list(play, "FILE", "", "One file or more, or a directory of them", options.paths);
    add_flag(play, "--info", "List what they have, and publish nothing", options.info, true);
    add_list(play, "--keys", "PATTERN", "Only these keys. May be repeated", request_.patterns);
    add(play, "--from", "TIME", "Seconds from the start, or a date and time", options.from,
        parse_moment);
    add(play, "--to", "TIME", "Where to end, in the same way", options.to, parse_moment);
    add_pace(play);
    add_flag(play, "--loop", "Start again at the end", options.loop, true);
    add_flag(play, "--paused", "Wait for the space bar, or SIGUSR1", options.paused, true);
  }

  void add_top_command() {
    CLI::App& top = add_command("top", "Watch keys, subscribers, streams and memory", run_top);
    TopOptions& options = request_.top_options;
    add(top, "PATTERN", "", "Which keys; by default all", options.query.pattern);
    add_flag(top, "--once", "Measure for one interval, and print plain text", options.once, true);
    add(top, "--sort", "rate|key|size|age", "The order of the keys; by default rate",
        options.query.order, parse_key_order);
    add_flag(top, "--reverse", "Sort the other way", options.query.reversed, true);
    add(top, "--limit", "N", "The most keys to list; by default 1000", options.query.limit,
        parse_number);
    add(top, "--interval", "SECONDS", "The time between looks; by default 1", options.interval,
        parse_interval);
    add(top, "--plot", "FIELD", "Plot this number of each key that has it, such as pose.x",
        options.plotted_field);
  }

  void add_node_commands() {
    CLI::App& graph =
        add_command("graph", "List who publishes, subscribes, serves and calls what", run_graph);
    add_flag(graph, "--dot", "Print it for Graphviz", request_.dot, true);

    CLI::App& wait = add_command("wait", "Wait for a node to come, and print its pid", run_wait);
    add(wait, "NODE", "", "The node's name", request_.node)->required();
    add_flag(wait, "--exit", "Wait instead until no node has that name", request_.waits_for_exit,
             true);
    add(wait, "--timeout", "SECONDS", "End with status 1 after this long", request_.timeout,
        parse_seconds);
  }

  void add_stream_commands() {
    CLI::App& group = add_command(
        "stream", "Logs on disk: create, ls, rm, append, read, replay, export", nullptr);
    CLI::App& create = add_command_on_stream(
        group, "create", "Create a stream, or change its options", run_stream_create);
    StreamOptions& options = request_.stream_options;
    add(create, "PATTERN", "", "The keys whose updates it takes; by default none", options.pattern);
    add_sync(create);
    add(create, "--max-bytes", "SIZE", "Drop the oldest messages past this size; 0 means never",
        options.max_bytes, parse_size);
    add(create, "--max-age", "SECONDS", "Drop messages once they are this old; 0 means never",
        options.max_age, parse_seconds);
    add_flag(create, "--until-acknowledged", "Keep messages just until every durable has them",
             options.until_acknowledged, {true});
    add(create, "--segment-bytes", "SIZE", "The size of each of its files", options.segment_bytes,
        parse_size);

    add_command(group, "ls", "List the streams", run_stream_ls);
    add_command_on_stream(group, "rm", "Delete a stream, with its messages and durables",
                          run_stream_rm);

    CLI::App& append = add_command_on_stream(group, "append", "Add a message, and print its offset",
                                             run_stream_append);
    add_value(append);
    add(append, "--key", "KEY", "Label it with a key, which is not itself written", request_.key);

    CLI::App& read =
        add_command_on_stream(group, "read", "Print messages, acknowledging none", run_stream_read);
    add_start(read, "Where to start");
    add_flag(read, "--follow", "Wait for more, as --timeout also does", request_.follow, true);
    add_ending(read);

    CLI::App& replay = add_command_on_stream(
        group, "replay", "Publish the messages again, at their recorded pace", run_stream_replay);
    add_start(replay, "Where to start");
    add_pace(replay);
    add(replay, "--to-bus", "BUS", "Publish on this bus instead", request_.target_bus);

    CLI::App& exporter =
        add_command_on_stream(group, "export", "Write the messages to MCAP", run_stream_export);
    add_start(exporter, "Where to start");
    add_mcap_output(exporter);
  }

  void add_durable_commands() {
    CLI::App& consume = add_command_on_stream(
        app_, "consume", "Print a durable's messages, and acknowledge each", run_consume);
    DurableOptions& options = request_.durable_options;
    add(consume, "--durable", "DURABLE", "Its name. It is created if need be", request_.durable)
        ->required();
    const auto store_command = [this](const CLI::results_t& words) {
      for (const std::string& word : words) request_.exec.push_back(unshielded(word));
      return true;
    };
    consume
        .add_option("--exec", store_command,
                    "Run the rest of the line on each value, and acknowledge on status 0")
        ->type_name("PROGRAM")
        ->expected(1, -1)
        ->allow_extra_args();
    add_ending(consume);
    add_start(consume, "Where a new durable starts");
    add(consume, "--pattern", "PATTERN", "Take only these keys", options.pattern);
    add(consume, "--where", "EXPR", "Take only values that satisfy a filter", options.where,
        parse_filter);
    add(consume, "--ack-wait", "SECONDS", "Give a message to another consumer after this long",
        options.ack_wait, parse_seconds);
    add(consume, "--max-deliveries", "N", "Give up on a message after this many; 0 means never",
        options.max_deliveries, parse_deliveries);
    add(consume, "--dead-letter", "STREAM", "Where such messages go", options.dead_letter);
    add_flag(consume, "--ordered-by-key", "Keep each key's order across consumers",
             options.ordered_by_key, {true});
    add(consume, "--max-pending", "N", "How far delivery may run past an unsettled message",
        options.max_pending, parse_number);

    CLI::App& group =
        add_command("durable", "Consumers' places in streams: ls, rewind, rm", nullptr);
    CLI::App& ls = add_command(group, "ls", "List durables with their lag", run_durable_ls);
    add(ls, "STREAM", "", "Whose; by default every stream's", request_.stream);
    CLI::App& rewind = add_command_on_stream(
        group, "rewind", "Make a durable deliver from another place", run_durable_rewind);
    add_start(rewind, "The place");
    CLI::App& rm = add_command_on_stream(group, "rm", "Delete a durable", run_durable_rm);
    for (CLI::App* app : {&rewind, &rm})
      add(*app, "DURABLE", "", "The durable's name", request_.durable)->required();
  }

  void add_store_commands() {
    CLI::App& persist =
        add_command("persist", "Keep keys across a reboot, or list the patterns kept", run_persist);
    add(persist, "PATTERN", "", "Which keys. Leave it out to list the patterns", request_.pattern);
    CLI::Option* sync = add_sync(persist);
    add_flag(persist, "--undo", "Stop keeping this pattern", request_.undo, true)->excludes(sync);

    CLI::App& backup =
        add_command("backup", "Copy the store as it is at one instant, while in use", run_backup);
    add(backup, "DIR", "", "A directory that is new or empty", request_.backup_dir)->required();

    CLI::App& salvage =
        add_command("salvage", "Cut the damage out of a store, keeping the rest", run_salvage);
    add(salvage, "DIR", "", "A store directory that no bus is using",
        request_.bus_options.store_dir)
        ->required();
  }

  void add_bus_commands() {
    CLI::App& init = add_command("init", "Create the bus, or apply options to it", run_init);
    BusOptions& options = request_.bus_options;
    add(init, "--store-dir", "DIR", "Keep streams and persisted keys here, and load what it holds",
        options.store_dir);
    add(init, "--sync-interval", "SECONDS", "The most that a power cut may lose; at first 0.1",
        options.sync_interval, parse_seconds);
    add(init, "--capacity", "SIZE", "The most that the bus may grow to, such as 512M",
        options.capacity_bytes, parse_size);
    add(init, "--preallocate", "SIZE", "Grow the bus to this size now", options.preallocate_bytes,
        parse_size);
    add(init, "--group", "NAME", "Let this group's members use the bus", options.group);

    CLI::App& info = add_command("info", "Show the bus's memory and who uses it", run_info);
    add_flag(info, "--prometheus", "Print metrics in Prometheus's text format", request_.prometheus,
             true);
    add_command("check", "Verify the bus and account for its memory; status 2 if damaged",
                run_check);
    add_command("trim", "Give the bus's free memory back to the system", run_trim);
    add_command("buses", "List the buses", run_buses);
    CLI::App& destroy =
        add_command("destroy", "Delete the bus and forget its store, which stays", run_destroy);
    CLI::Option* remove_store =
        add_flag(destroy, "--remove-store", "Delete its streams and persisted keys too",
                 options.remove_store, true);
    add(destroy, "--store-dir", "DIR", "The store to delete, if the bus is already gone",
        options.store_dir)
        ->needs(remove_store);
  }

  void add_bench_command() {
    CLI::App& bench =
        add_command("bench", "Time a round trip on this machine, on a bus of its own", run_bench);
    add(bench, "--duration", "SECONDS", "How long to measure; by default 2",
        request_.bench_duration, parse_bench_duration);
  }

  Invocation& invocation_;
  Request& request_;
  CLI::App app_{"Reads and writes a latchbus: a table of keys in shared memory.", "latchbus"};
};

}  // namespace

Invocation parse_arguments(const std::vector<std::string>& words) {
  Invocation invocation;
  if (const char* name = std::getenv("LATCHBUS_BUS"); name != nullptr && *name != '\0') {
    invocation.request.bus_name = name;
  }
  Grammar(invocation).parse(words);
  return invocation;
}

}  // namespace latchbus::tools::cli
