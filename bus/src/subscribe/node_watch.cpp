#include "subscribe/node_watch.hpp"

#include <algorithm>

#include "base/messages.hpp"
#include "data/topic_rules.hpp"

namespace latchbus {
namespace detail {
namespace {

/// The last node that a slot has had. Empty while that has yet to write its name.
std::optional<Node> latest_node_in(const Participants& participants, std::uint32_t slot) {
  const ParticipantId id = participants.latest_in(slot);
  const int pid = id != 0 ? participants.pid_of(id) : 0;
  if (pid == 0) return std::nullopt;
  Node node{static_cast<WriterId>(id), pid, participants.name_of(id)};
  return participants.latest_in(slot) == id ? std::optional(std::move(node)) : std::nullopt;
}

bool has_left(const Participants& participants, const Node& node) noexcept {
  return participants.has_left(static_cast<ParticipantId>(node.id));
}

}  // namespace

std::vector<Node> list_nodes(const Participants& participants) {
  std::vector<Node> nodes;
  for (std::uint32_t slot = 0; slot < participants.slot_limit(); ++slot) {
    std::optional<Node> node = latest_node_in(participants, slot);
    if (node && !has_left(participants, *node)) nodes.push_back(*std::move(node));
  }
  return nodes;
}

NodeWatcher::NodeWatcher(const std::shared_ptr<Context>& bus)
    : claimed_(bus, {.flags = SubscriberSlot::kWatchesNodes, .log = LogNumber{0}}),
      participants_(bus->cache.participants),
      seen_changes_(bus->channels.announcer.node_changes()),
      waiter_(*this, claimed_, Duration::zero()) {
  participants_.check_liveness();
  compare();
  // Those that had left already are no news.
  std::erase_if(events_, [this](const NodeEvent& event) {
    const auto id = static_cast<ParticipantId>(event.node.id);
    return !known_[Participants::slot_of(id)].is_present;
  });
}

void NodeWatcher::note_departure(Known& known) {
  if (!known.is_present || !has_left(participants_, known.node)) return;
  const bool has_died = participants_.has_died(static_cast<ParticipantId>(known.node.id));
  events_.push_back({has_died ? NodeChange::died : NodeChange::closed, known.node});
  known.is_present = false;
}

void NodeWatcher::compare() {
  known_.resize(std::max<std::size_t>(known_.size(), participants_.slot_limit()));
  // Departures first, so that a node that was restarted is seen to leave before it is back.
  for (Known& known : known_) note_departure(known);
  for (std::uint32_t slot = 0; slot < known_.size(); ++slot) {
    Known& known = known_[slot];
    const std::optional<Node> node = latest_node_in(participants_, slot);
    if (!node || node->id == known.node.id) continue;
    note_departure(known);
    events_.push_back({NodeChange::arrived, *node});
    known = {*node, true};
    note_departure(known);
  }
}

bool NodeWatcher::may_have_any() const noexcept {
  const Context& bus = claimed_.bus();
  return !events_.empty() || bus.channels.announcer.node_changes() != seen_changes_ ||  // [sleep]
         bus.usability() != Status::done;
}

bool NodeWatcher::take(NodeEvent& into) {
  const Context& bus = claimed_.bus();
  bus.require_usable();
  if (const std::uint64_t changes = bus.channels.announcer.node_changes();
      changes != seen_changes_) {
    compare();
    seen_changes_ = changes;
  }
  if (events_.empty()) return false;
  into = std::move(events_.front());
  events_.pop_front();
  return true;
}

}  // namespace detail

void validate_node_name(std::string_view name) {
  if (name.size() <= kMaxNodeNameBytes && detail::is_valid_key(name)) return;
  detail::fail(Errc::invalid_argument, detail::in_quotes(name),
               " cannot name a node. Give from 1 to ", kMaxNodeNameBytes,
               " bytes of UTF-8, with no '+', '#' or NUL, and no '$' in front");
}

NodeWatch::NodeWatch(std::unique_ptr<detail::NodeWatcher> watcher) noexcept
    : watcher_(std::move(watcher)) {}
NodeWatch::NodeWatch(NodeWatch&&) noexcept = default;
NodeWatch& NodeWatch::operator=(NodeWatch&&) noexcept = default;
NodeWatch::~NodeWatch() = default;

std::optional<NodeEvent> NodeWatch::try_next() {
  return detail::require(watcher_).waiter().try_next<NodeEvent>();
}

std::optional<NodeEvent> NodeWatch::next(Duration timeout) {
  return detail::require(watcher_).waiter().next<NodeEvent>(timeout);
}

void NodeWatch::interrupt() noexcept {
  if (watcher_) watcher_->waiter().interrupt();
}

int NodeWatch::fd() { return detail::require(watcher_).waiter().descriptor(); }

}  // namespace latchbus
