#include "recording/recording.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include <latchbus/topic.hpp>

#include "common/json_object.hpp"
#include "common/text.hpp"
#include "recording/conventions.hpp"

namespace latchbus::tools::recording {
namespace {

namespace fs = std::filesystem;

/// With more, a new file would have too few channels left for new keys.
constexpr std::size_t kMaxCarriedKeys = mcap::kMaxChannels / 2;
/// Files that wait for the disk, each with a thread and its buffers.
constexpr std::size_t kMaxFinishing = 8;

/// "run.mcap", and then "run_2.mcap".
std::string numbered(const fs::path& first, std::size_t number) {
  if (number == 1) return first;
  return fs::path(first).replace_filename(first.stem().native() + "_" + std::to_string(number) +
                                          first.extension().native());
}

}  // namespace

void Recording::check(const RecordingOptions& options) {
  for (const std::string& pattern : options.images) validate_pattern(pattern);
  const fs::path path = options.path;
  if (path.empty() || path == "-" || fs::is_directory(path)) {
    throw std::invalid_argument(quote(options.path) + " is no name for a file, such as run.mcap");
  }
  const bool exists = fs::exists(fs::symlink_status(path));
  if (exists && !options.overwrite) {
    throw std::runtime_error("'" + options.path +
                             "' exists. Choose another name, or give --force to overwrite it");
  }
  if (access(exists ? path.c_str() : fs::absolute(path).parent_path().c_str(), W_OK) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot create '" + options.path + "'");
  }
}

Recording::Recording(const Bus& bus, RecordingOptions options, mcap::Properties about,
                     std::optional<mcap::Time> started_at)
    : bus_(bus),
      options_(std::move(options)),
      about_(std::move(about)),
      started_at_(started_at),
      types_(bus),
      forms_(options_.is_bgr ? Colours::bgr : Colours::rgb) {
  about_["bus"] = bus.name();
  open_file();
}

void Recording::add(const Update& update, const Stamp& stamp) {
  split_if_due(stamp.logged);
  if (update.kind() == Kind::erased) return write_erase(update.key(), stamp);
  const std::string_view name = update.key().empty() ? kKeylessTopic : update.key();
  Key& key = key_named(name);
  const bool is_repeat = std::exchange(key.is_doubted, false) && key.last.seq == stamp.seq;
  if (!is_repeat) write_value(name, key, update, stamp);
}

void Recording::add_missed(std::string_view key, std::uint64_t count, mcap::Time time) {
  split_if_due(time);
  missed_in_file_ += count;
  write(kMissedTopic, key_named(kMissedTopic), forms_.missed,
        JsonObject().text("key", key).number("missed", count).str(), {0, time, time});
}

void Recording::doubt_every_key() {
  for (auto& [name, key] : keys_) key.is_doubted = key.has_value;
}

void Recording::erase_doubted_keys(mcap::Time time) {
  std::vector<std::string> gone;
  for (const auto& [name, key] : keys_) {
    if (key.is_doubted) gone.push_back(name);
  }
  for (const std::string& name : gone) {
    split_if_due(time);
    write_erase(name, {0, time, time});
  }
}

void Recording::flush() {
  writer_->flush();
  collect_finished(Duration::zero());
}

void Recording::finish() {
  finish_in_background(std::move(writer_), {});
  while (!finishing_.empty()) collect_finished(std::chrono::hours(1));
}

std::uint64_t Recording::size() const { return finished_bytes_ + (writer_ ? writer_->size() : 0); }

Recording::Key& Recording::key_named(std::string_view name) {
  if (const auto found = keys_.find(name); found != keys_.end()) return found->second;
  const auto takes = [&](const std::string& pattern) { return matches(pattern, name); };
  return keys_.emplace(name, Key{.wants_image = std::ranges::any_of(options_.images, takes)})
      .first->second;
}

void Recording::write_value(std::string_view name, Key& key, const Value& value,
                            const Stamp& stamp) {
  const std::string_view bytes = chars_of(value.bytes());
  const Form* form = nullptr;
  if (const Schema* const type = types_.find(value)) {
    form = &forms_.of_typed(*type, bytes, key.wants_image);
  } else {
    form = key.is_binary ? &forms_.binary : &forms_.of_bytes(bytes);
    key.is_binary = form == &forms_.binary;
  }
  write(name, key, *form, bytes, stamp);
  key.last = stamp;
  key.has_value = name != kKeylessTopic;
}

void Recording::write_erase(std::string_view name, const Stamp& stamp) {
  Key& key = key_named(name);
  write(std::string(kErasedTopic).append(name), key, forms_.erase, "{}", stamp);
  key.has_value = key.is_doubted = key.is_binary = false;
}

void Recording::write(std::string_view topic, Key& key, const Form& form, std::string_view value,
                      const Stamp& stamp) {
  const mcap::Message message{channel_for(topic, key, form, stamp.seq),
                              static_cast<std::uint32_t>(stamp.seq), stamp.logged, stamp.published};
  writer_->write(message,
                 [&](std::string& out) { form.write(value, topic, stamp.published, out); });
}

std::uint16_t Recording::channel_for(std::string_view topic, Key& key, const Form& form, Seq seq) {
  const Seq base = seq >> 32 << 32;
  for (const OpenChannel& open : key.channels) {
    if (open.form == &form && open.base == base) return open.id;
  }
  mcap::Channel channel = form.channel();
  channel.topic = topic;
  if (base != 0) channel.metadata[kSequenceBase] = std::to_string(base);
  if (const mcap::Schema* const schema = form.schema()) {
    std::uint16_t& id = schema_ids_[&form];
    if (id == 0) id = writer_->add(*schema);
    channel.schema_id = id;
  }
  return key.channels.emplace_back(OpenChannel{&form, base, writer_->add(std::move(channel))}).id;
}

void Recording::split_if_due(mcap::Time time) {
  if (!first_time_) {
    first_time_ = time;
    return;
  }
  const bool is_asked_for =
      (options_.split_bytes && writer_->size() >= carried_bytes_ + *options_.split_bytes) ||
      (options_.split_time && Duration(time - *first_time_) >= *options_.split_time);
  if (!is_asked_for && writer_->channel_count() < mcap::kMaxChannels) return;

  writer_->flush();
  std::unique_ptr<mcap::Writer> full = std::move(writer_);
  if (started_at_) started_at_ = time;
  try {
    open_file();
  } catch (...) {
    finish_in_background(std::move(full), {});
    throw;
  }
  mcap::Properties closing;
  if (!is_asked_for) closing[kContinuedIn] = fs::path(paths_.back()).filename();
  finish_in_background(std::move(full), std::move(closing));
  first_time_ = time;
  schema_ids_.clear();
  std::erase_if(keys_, [](const auto& entry) { return !entry.second.has_value; });
  for (auto& [name, key] : keys_) key.channels.clear();
  carry_values_over(time);
}

void Recording::open_file() {
  mcap::WriterOptions options{
      .header = {"", "latchbus " LATCHBUS_RECORDING_VERSION},
      .metadata = {{kOpening, about_}},
      .if_exists = options_.overwrite ? mcap::IfExists::overwrite : mcap::IfExists::fail,
      .compression = options_.compression,
      .is_live = started_at_.has_value()};
  if (started_at_) options.metadata[0].entries[kStartedAt] = std::to_string(*started_at_);
  // The open chunk counts at its full size, so it must be small beside the file.
  if (options_.split_bytes) {
    options.chunk_bytes = std::min<std::size_t>(options.chunk_bytes, *options_.split_bytes / 8);
  }
  while (!writer_) {
    const std::string path = numbered(options_.path, ++file_number_);
    try {
      writer_ = std::make_unique<mcap::Writer>(path, options);
      paths_.push_back(path);
    } catch (const std::system_error& error) {
      // A name that is taken is no reason to stop in mid-run.
      if (paths_.empty() || error.code() != std::errc::file_exists) throw;
    }
  }
}

void Recording::finish_in_background(std::unique_ptr<mcap::Writer> writer,
                                     mcap::Properties closing) {
  closing[kMissedInFile] = std::to_string(missed_in_file_);
  missed_before_ += std::exchange(missed_in_file_, 0);
  const mcap::Metadata metadata{kClosing, std::move(closing)};
  finishing_.push_back(
      std::async(std::launch::async, [last = std::move(writer), metadata]() mutable {
        const std::unique_ptr<mcap::Writer> own = std::move(last);
        own->finish({metadata});
        return own->final_size();
      }));
  if (finishing_.size() > kMaxFinishing) finishing_.front().wait();
  collect_finished(Duration::zero());
}

void Recording::collect_finished(Duration timeout) {
  while (!finishing_.empty() && finishing_.front().wait_for(timeout) == std::future_status::ready) {
    std::future<std::uint64_t> done = std::move(finishing_.front());
    finishing_.erase(finishing_.begin());
    finished_bytes_ += done.get();
  }
}

/// A key that has moved on in the bus is left out, since its newer value is on its way.
void Recording::carry_values_over(mcap::Time time) {
  carried_bytes_ = 0;
  if (!started_at_ || keys_.size() > kMaxCarriedKeys) return;
  for (auto& [name, key] : keys_) {
    const std::optional<Value> value = bus_.get(name);
    if (value && value->seq() == key.last.seq) {
      write_value(name, key, *value, {key.last.seq, key.last.published, time});
    }
  }
  // Values that fill half a file do not count towards its size, or little else would fit.
  if (options_.split_bytes && writer_->size() > *options_.split_bytes / 2) {
    carried_bytes_ = writer_->size();
  }
}

}  // namespace latchbus::tools::recording
