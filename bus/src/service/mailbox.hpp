// One client's calls: a ring of cells that all the servers of its service read.
//
// The client fills the cell at its next *position*, and marks it. Each server follows the ring with
// a cursor of its own, and whoever changes the cell's claim to the call's *lap* has the call. That
// is one server, or the client itself, which so withdraws it. The server's last store is the
// reply's mark. So at any instruction a call is waiting, held by a named participant, or over.
//
// A cell is reused only when its call is over or its holder is gone, so a late reply has no other
// call to answer. The client passes over a cell that is still busy, and marks that too. It never
// passes a call that is waiting, so calls are taken in the order that they were sent.
//
// Only servers touch the claims in the usual case, so a call moves one cache line each way.
#pragma once

#include <bit>
#include <cstdint>

#include "context/context.hpp"
#include "heap/slice.hpp"
#include "service/layout.hpp"

namespace latchbus::detail {

/// How often the ring has been gone round. The first is 1, so that zeroes are no call.
using Lap = std::uint32_t;

struct RequestMark {
  static RequestMark from_bits(std::uint64_t bits) noexcept { return {bits >> 1, (bits & 1) != 0}; }
  [[nodiscard]] std::uint64_t bits() const noexcept { return position << 1 | (is_call ? 1 : 0); }

  std::uint64_t position;
  bool is_call;  ///< Otherwise the client has passed over this cell.
};

/// How a call ended, in its server's words or else in its client's.
enum class Ending : std::uint8_t {
  none = 0,
  replied,
  failed,  ///< The payload is the server's text.
  dropped,
  cancelled,
  request_unheld,   ///< The server's process holds too many large values to read it.
  reply_too_large,  ///< For the bus, or for the client's quota.
  // The rest are never in a mark.
  server_died,
  no_server_left,
};

/// | lap | progress | ending |. The low half changes with each piece of news, so it is the futex.
struct ReplyMark {
  static ReplyMark from_bits(std::uint64_t bits) noexcept {
    return {static_cast<Lap>(bits >> 20), static_cast<std::uint16_t>(bits >> 4),
            static_cast<Ending>(bits & 15)};
  }
  [[nodiscard]] std::uint64_t bits() const noexcept {
    return std::uint64_t{lap} << 20 | std::uint64_t{progress} << 4 |
           static_cast<std::uint64_t>(ending);
  }
  [[nodiscard]] bool ends(Lap call) const noexcept { return lap == call && ending != Ending::none; }

  Lap lap;
  std::uint16_t progress;  ///< The low bits of the count of reports.
  Ending ending;
};

/// Stored salted, so that a stale compare-exchange on memory that has been reused matches nothing.
struct Claim {
  Lap lap;
  ParticipantId server;  ///< 0 if the call was withdrawn.
};

class Cell {
 public:
  [[nodiscard]] Claim claim() const noexcept { return std::bit_cast<Claim>(claim_.load() ^ salt_); }
  [[nodiscard]] bool change_claim(Claim from, Claim to) const noexcept {
    std::uint64_t expected = std::bit_cast<std::uint64_t>(from) ^ salt_;
    return claim_.compare_exchange_strong(expected, std::bit_cast<std::uint64_t>(to) ^ salt_);
  }
  /// Takes back a call, unless a server has taken it.
  [[nodiscard]] bool withdraw(Lap lap) const noexcept {
    const Claim seen = claim();
    return seen.lap != lap && change_claim(seen, {lap, 0});
  }

  // [request] Pairs with the store in `ClientState::send`: whoever sees the mark sees the request.
  [[nodiscard]] RequestMark request_mark() const noexcept {
    return RequestMark::from_bits(request.mark.load());
  }
  // [reply] Pairs with the store in `announce`: whoever sees the mark sees the reply or the report,
  // and if it ends the call, that the server has finished with the cell.
  [[nodiscard]] ReplyMark reply_mark() const noexcept {
    return ReplyMark::from_bits(reply.mark.load());
  }
  /// Only the kernel reads through it.
  [[nodiscard]] HalfWord& futex() const noexcept {
    void* const low_half = &reply.mark;
    return *static_cast<HalfWord*>(low_half);
  }

  /// The server that is at work on its call and is not known to be gone, or 0.
  [[nodiscard]] ParticipantId holder(const Participants& participants) const noexcept {
    const Claim seen = claim();
    const bool is_held =
        seen.server != 0 && !reply_mark().ends(seen.lap) && !participants.is_gone(seen.server);
    return is_held ? seen.server : 0;
  }

  template <class Visit>
  void for_each_link(Visit&& visit) const {
    visit(request.payload.block);
    visit(reply.payload.block);
    for (std::atomic<Ref>& link : progress.reports) visit(link);
  }

  RequestLine& request;
  ReplyLine& reply;
  ProgressLine& progress;

 private:
  friend class MailboxView;
  Cell(Word& claim, std::uint64_t salt, RequestLine& in, ReplyLine& out,
       ProgressLine& reports) noexcept
      : request(in), reply(out), progress(reports), claim_(claim), salt_(salt) {}

  Word& claim_;
  std::uint64_t salt_;
};

/// A process's handle on a mailbox. A server's may be stale, and is then still safe to read.
class MailboxView {
 public:
  MailboxView() noexcept = default;
  explicit MailboxView(const MailboxHandle& handle) noexcept : handle_(handle) {}

  static constexpr std::size_t bytes_for(std::size_t cells) noexcept {
    return lines_offset(cells) +
           cells * (sizeof(RequestLine) + sizeof(ReplyLine) + sizeof(ProgressLine));
  }
  /// Fills a block of zeroes that this participant has taken.
  static MailboxView make(Context& bus, const Block& block, std::uint32_t cells) noexcept;

  explicit operator bool() const noexcept { return handle_.mailbox != nullptr; }
  Mailbox* operator->() const noexcept { return handle_.mailbox; }
  [[nodiscard]] const MailboxHandle& handle() const noexcept { return handle_; }
  [[nodiscard]] std::uint32_t size() const noexcept { return handle_.cells; }
  /// Whether all that was read before this was still the mailbox's.
  [[nodiscard]] bool is_current() const noexcept {
    return handle_.id != 0 && handle_.mailbox->id.load() == handle_.id;
  }
  /// The client, or 0 if it has closed or is known to be dead.
  [[nodiscard]] ParticipantId client(const Participants& participants) const noexcept {
    const ParticipantId id = handle_.mailbox->client.load();
    return id != 0 && !participants.is_gone(id) ? id : 0;
  }

  [[nodiscard]] std::uint64_t first_position() const noexcept { return size(); }
  [[nodiscard]] Lap lap_of(std::uint64_t position) const noexcept {
    return static_cast<Lap>(position >> std::countr_zero(size()));
  }
  /// A call's `seq()`.
  [[nodiscard]] Seq number_of(std::uint64_t position) const noexcept {
    return position - first_position() + 1;
  }
  [[nodiscard]] std::size_t index_of(std::uint64_t position) const noexcept {
    return position & (size() - 1);
  }
  [[nodiscard]] Cell operator[](std::uint64_t position) const noexcept {
    auto* const start = reinterpret_cast<std::byte*>(handle_.mailbox);
    auto* const requests = reinterpret_cast<RequestLine*>(start + lines_offset(size()));
    auto* const replies = reinterpret_cast<ReplyLine*>(requests + size());
    auto* const reports = reinterpret_cast<ProgressLine*>(replies + size());
    const std::size_t index = index_of(position);
    return {reinterpret_cast<Word*>(handle_.mailbox + 1)[index], handle_.id, requests[index],
            replies[index], reports[index]};
  }

  /// Whether the cell has a call that nobody has claimed.
  [[nodiscard]] bool is_waiting(const Cell& cell) const noexcept {
    const RequestMark mark = cell.request_mark();
    return mark.is_call && cell.claim().lap != lap_of(mark.position);
  }

  /// The memory that its calls' payloads take.
  [[nodiscard]] std::size_t payload_bytes(const Cache& cache) const noexcept;
  /// Whether the client's quota has room for a payload, of which a cell may have `per_cell`.
  [[nodiscard, gnu::noinline]] bool admits(const Cache& cache, std::size_t size,
                                           std::size_t per_cell = 1) const noexcept;

  struct Draining {
    std::uint64_t mailbox_id = 0;  ///< With another's, the draining starts again.
    std::uint32_t cells_done = 0;
    bool is_held = false;  ///< A server is at work in one of those. If not, none ever will be.
  };
  /// For a client that has closed or died: withdraws its calls, and frees their payloads. False if
  /// the slice ended first.
  [[nodiscard]] bool drain(const Cache& cache, Draining& so_far, Slice& slice) const noexcept;

 private:
  static constexpr std::size_t lines_offset(std::size_t cells) noexcept {
    return sizeof(Mailbox) + round_up(cells * sizeof(Word), 128);
  }

  MailboxHandle handle_;
};

/// The most memory that one client's payloads may take, unless there is only one.
inline std::size_t payload_quota(const Cache& cache) noexcept {
  return cache.segment.capacity() / 4;
}

}  // namespace latchbus::detail
