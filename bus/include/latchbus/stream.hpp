// Streams: named logs on disk that publishers append to, with no server.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <latchbus/durable.hpp>
#include <latchbus/export.hpp>
#include <latchbus/message.hpp>
#include <latchbus/stream_options.hpp>
#include <latchbus/types.hpp>

namespace latchbus {

class Bus;
namespace detail {
class StreamState;
class Playback;
}  // namespace detail

/// Reads a stream in order, in place. It keeps nothing in the store and holds back no retention:
/// messages that were dropped before it got to them are counted in the next one's `missed()`.
class LATCHBUS_API StreamReader {
 public:
  StreamReader(StreamReader&&) noexcept;
  StreamReader& operator=(StreamReader&&) noexcept;
  ~StreamReader();

  /// As for a `Subscriber`. These throw `Errc::damaged`, with file and offset, at a bad record.
  std::optional<Message> try_next();
  std::optional<Message> next(Duration timeout = kForever);
  void interrupt() noexcept;
  int fd();

 private:
  friend class Stream;
  explicit StreamReader(std::unique_ptr<detail::Playback> playback) noexcept;

  std::unique_ptr<detail::Playback> playback_;
};

/// Copies name the same stream. Like a `Bus`, it may be shared between threads.
class LATCHBUS_API Stream {
 public:
  [[nodiscard]] const std::string& name() const;

  /// Adds a message that touches no key in the table, so its `seq()` is 0. `key`, if given, is
  /// what durables' patterns and `ordered_by_key` go by.
  Offset append(std::span<const std::byte> bytes, std::string_view key = {});
  Offset append(std::string_view text, std::string_view key = {}) {
    return append(std::as_bytes(std::span(text)), key);
  }

  /// Returns once every message appended so far would survive a power cut.
  void sync();

  [[nodiscard]] StreamReader read(const From& from = From::oldest()) const;

  /// Opens a durable, creating it if need be. All who open one name divide its messages.
  [[nodiscard]] Durable durable(std::string_view name, const DurableOptions& options = {});
  /// Makes a durable deliver everything from there on, acknowledged or not, and nothing before.
  void rewind(std::string_view durable, const From& from = From::oldest());
  /// Returns whether it was there. Those who have it open get `Errc::removed`.
  bool remove_durable(std::string_view name);

  /// Sorted by name.
  [[nodiscard]] std::vector<DurableInfo> durables() const;
  [[nodiscard]] StreamInfo info() const;

 private:
  friend class Bus;
  explicit Stream(std::shared_ptr<detail::StreamState> state) noexcept;

  std::shared_ptr<detail::StreamState> state_;
};

}  // namespace latchbus
