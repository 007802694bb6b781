// What servers and clients share. mailbox.hpp has the protocol.
//
//   ChannelHeader --> ServiceDirectory --> Service: its name, types and servers
//                                            '--> Mailbox, for each client
//
//   | Mailbox | claims | requests | replies | progress |     Four arrays, with one entry each for a
//                                                            call in flight: its *cell*.
//
// Each block is a `Role::structure` of the one link that leads to it. The first three kinds are
// made and freed under the set-up lock, and payloads by compare-exchange on their state.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <latchbus/service_options.hpp>

#include "channel/layout.hpp"

namespace latchbus::detail {

/// In place of a `LogNumber`, in the listener's slot of a server or of a client.
inline constexpr LogNumber kListensForCalls = ~LogNumber{0};
inline constexpr LogNumber kListensForReplies = kListensForCalls - 1;

struct ServiceDirectory {
  HalfWord limit;  // No link from here on was ever used.
  std::byte reserved[60];
  std::array<std::atomic<Ref>, kMaxServices> services;
};
LATCHBUS_PIN_LAYOUT(ServiceDirectory, 16448);

/// Written under the set-up lock.
struct alignas(64) Service {
  HalfWord roster_version;  // Rises after a mailbox is linked, and before one is freed.
  HalfWord arrivals;        // Counts the servers that have joined.
  HalfWord server_limit;    // No entry from here on was ever used.
  HalfWord client_limit;
  std::atomic<TypeId> request_type;
  std::atomic<TypeId> reply_type;
  HalfWord name_bytes;
  std::byte reserved[40];
  /// Their listeners' slots. A server leaves by letting that name lapse.
  std::array<std::atomic<Member>, kMaxServersPerService> servers;
  std::array<std::atomic<Ref>, kMaxClientsPerService> mailboxes;
  std::array<Word, kMaxKeyBytes / 8> name;
};
LATCHBUS_PIN_LAYOUT(Service, 7232);

struct alignas(64) Mailbox {
  Word id;                            // Salts the claims. 0 once no server may make another.
  std::atomic<ParticipantId> client;  // 0 once it has closed.
  HalfWord cell_count;                // A power of two.
  std::atomic<Member> listener;       // If the client has a descriptor.
  std::byte reserved[104];
};
LATCHBUS_PIN_LAYOUT(Mailbox, 128);

/// A request's or a reply's bytes: in place, or else in a block.
struct Payload {
  std::atomic<Ref> block;  // May be stale: it counts only while the block names this link back.
  HalfWord size;
  std::array<std::byte, Version::kEmbeddedBytes> bytes;
};

/// How much the caller still cares.
enum class Interest : std::uint8_t {
  waiting = 0,
  cancelled = 1,  ///< It asks the server to stop, and will read the answer.
  abandoned = 2,  ///< It will read nothing more.
};

/// Written by the client alone.
struct alignas(64) RequestLine {
  Word mark;  // A `RequestMark`.
  Word time_ns;
  std::atomic<TypeId> type;
  std::atomic<Interest> interest;
  Flag is_asleep;  // On the low half of the reply's mark.
  std::byte reserved[4];
  Payload payload;
};
LATCHBUS_PIN_LAYOUT(RequestLine, 64);

/// Written by the server that has claimed the call.
struct alignas(64) ReplyLine {
  Word mark;  // A `ReplyMark`.
  Word progress_count;
  std::atomic<ParticipantId> server;
  std::atomic<TypeId> type;
  std::byte reserved[2];
  Payload payload;
};
LATCHBUS_PIN_LAYOUT(ReplyLine, 64);

/// Report number n, from 1, is in the block at n modulo the size. Links may be stale here too.
struct alignas(64) ProgressLine {
  std::array<std::atomic<Ref>, kProgressKept> reports;
};
LATCHBUS_PIN_LAYOUT(ProgressLine, 64);

/// What a payload's block starts with. Readers see it as a value, so it is a `ValueHeader`, whose
/// unused words say what a progress report has no line for.
struct alignas(64) PayloadHeader {
  Word filler;
  Word hash;
  Word number;
  Word time_ns;
  Word seal;
  HalfWord size;
  std::atomic<TypeId> type;
  std::byte reserved[18];

  [[nodiscard]] std::byte* bytes() noexcept { return reinterpret_cast<std::byte*>(this + 1); }
};
static_assert(sizeof(PayloadHeader) == sizeof(ValueHeader) &&
              offsetof(PayloadHeader, hash) == offsetof(ValueHeader, hash) &&
              offsetof(PayloadHeader, seal) == offsetof(ValueHeader, seal));

}  // namespace latchbus::detail
