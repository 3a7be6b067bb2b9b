#include "world/guests.h"

#include <absl/strings/str_cat.h>

#include "world/authority.h"

namespace tickwire::detail {
namespace {

using Event = replication::Uplink::Event;
using Phase = Guest::Phase;

constexpr Duration kJoinTimeout = std::chrono::seconds(30);

std::string user_of(const Guest& guest) {
  return guest.line == nullptr ? std::string() : guest.line->admission().user;
}

}  // namespace

void Guests::join(const Event& event, std::unique_ptr<PeerLine> line) {
  if (free_seats_.empty()) free_seats_.push_back(seats_.next_index());
  const SeatIndex seat = free_seats_.back();
  free_seats_.pop_back();
  Guest& guest = *(seats_.reach(seat) = std::make_unique<Guest>(authority.scheduler));
  guest.peer = Peer(*this, event.peer, static_cast<std::uint32_t>(seat));
  guest.viewer = event.viewer;
  guest.line = std::move(line);
  guest.join_deadline = authority.scheduler.now() + kJoinTimeout;
  by_id_[event.peer] = &guest;

  Viewer& viewer = viewers_.reach(event.viewer);
  viewer.peer = event.peer;
  viewer.guest = &guest;
  authority.inputs.open(event.viewer, event.peer);
  if (!advance(guest)) unsettled_.push_back(&guest);
}

void Guests::leave(const Event& event) {
  Guest& guest = *viewers_[event.viewer].guest;
  guest.gone = true;
  authority.inputs.close(event.viewer);
  guest.tasks.cancel();
  authority.calls.fail_calls_to(event.peer, absl::UnavailableError("the client has left"));
  if (guest.phase == Phase::present && !advance(guest)) unsettled_.push_back(&guest);
}

void Guests::advance() {
  std::erase_if(unsettled_, [&](Guest* guest) { return advance(*guest); });
}

bool Guests::settled() const { return std::ranges::none_of(unsettled_, &Guest::gone); }

bool Guests::advance(Guest& guest) {
  if (guest.phase == Phase::waiting && guest.gone) {
    dismiss(guest);
    return true;
  }
  if (guest.phase == Phase::waiting && !begin_join(guest)) return false;
  if (guest.phase == Phase::joining && !end_join(guest)) return false;
  if (guest.phase == Phase::present) {
    if (!guest.gone) return true;
    guest.phase = Phase::leaving;
    guest.hooks.spawn_now(run_hooks(guest, on_leave));
    std::erase(peers_, guest.peer);
  }
  if (!guest.hooks.empty()) return false;
  dismiss(guest);
  return true;
}

// A user's saved game must be written before it is read again.
bool Guests::begin_join(Guest& guest) {
  const std::string user = user_of(guest);
  if (!user.empty() && !users_.try_emplace(user, guest.peer.id()).second) {
    if (authority.scheduler.now() >= guest.join_deadline) {
      guest.peer.kick("this user's last connection is still being closed");
    }
    return false;
  }
  guest.phase = Phase::joining;
  peers_.push_back(guest.peer);
  guest.hooks.spawn_now(run_hooks(guest, on_join));
  return true;
}

bool Guests::end_join(Guest& guest) {
  if (!guest.hooks.empty()) {
    if (authority.scheduler.now() < guest.join_deadline) return false;
    guest.hooks.cancel();
    guest.join_failed = true;
    authority.scheduler.report(absl::DeadlineExceededError(
        "a join hook took over 30 s, so its client was kicked: run long work with Peer::start"));
  }
  guest.phase = Phase::present;
  if (guest.join_failed) {
    guest.peer.kick("the server could not complete the join");
  } else {
    order(guest, {.kind = replication::ViewCommand::Kind::admit});
  }
  guest.joined.resume_all();
  if (guest.line != nullptr && !guest.join_failed) {
    handlers_.drain(*guest.line, authority.scheduler, guest.peer);
  }
  return true;
}

Task<> Guests::run_hooks(Guest& guest, const std::deque<PeerHook>& hooks) {
  const bool joining = guest.phase == Phase::joining;
  const CloseReason reason =
      guest.line == nullptr ? CloseReason{} : guest.line->close_reason().value_or(CloseReason{});
  // NOLINTNEXTLINE(modernize-loop-convert): a hook may add another.
  for (std::size_t i = 0, end = hooks.size(); i < end; ++i) {
    Peer peer = guest.peer;
    try {
      Task<> rest = hooks[i](peer, reason);
      if (rest) co_await rest;
    } catch (...) {
      authority.scheduler.report(
          current_exception_status(joining ? "a join hook" : "a leave hook"));
      guest.join_failed |= joining;
    }
  }
}

void Guests::dismiss(Guest& guest) {
  const Peer peer = guest.peer;
  guest.join_failed |= guest.phase == Phase::waiting;
  guest.phase = Phase::leaving;
  guest.joined.resume_all();
  // A callback may give it more meanwhile.
  while (!guest.owned.empty()) {
    for (const EntityRef entity : std::exchange(guest.owned, {})) {
      if (entity && entity.owner() == peer.id()) authority.orphan(entity.record());
    }
  }
  const auto user = users_.find(user_of(guest));
  if (user != users_.end() && user->second == peer.id()) users_.erase(user);
  if (viewers_[guest.viewer].peer == peer.id()) viewers_[guest.viewer].peer = {};
  by_id_.erase(peer.id());
  seats_[SeatIndex{peer.seat_}].reset();
  free_seats_.push_back(SeatIndex{peer.seat_});
}

void Guests::cancel_tasks() {
  for (const std::unique_ptr<Guest>& guest : seats_) {
    if (guest == nullptr) continue;
    guest->hooks.cancel();
    guest->tasks.cancel();
  }
}

Guest* Guests::find(const Peer& peer) const {
  Guest* guest = seats_[SeatIndex{peer.seat_}].get();
  return guest != nullptr && guest->peer == peer ? guest : nullptr;
}

Guest* Guests::find(PeerId id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

Peer Guests::peer(PeerId id) const {
  const Guest* guest = find(id);
  return guest == nullptr || guest->phase == Phase::waiting ? Peer(id) : guest->peer;
}

Guest* Guests::as_owner(const Peer& peer) const {
  if (peer.id() == PeerId{}) return nullptr;
  if (peer.guests_ == this && peer) return find(peer);
  throw UsageError(absl::StrCat("peer ", static_cast<std::uint64_t>(peer.id()),
                                " is not in this world, so it can own nothing: test the handle"));
}

void Guests::note_owned(Guest& guest, EntityRef entity) {
  std::vector<EntityRef>& owned = guest.owned;
  if (owned.size() > (2 * guest.owned_after_pruning) + 8) {
    std::erase_if(owned, [&](EntityRef each) { return !each || each.owner() != guest.peer.id(); });
    std::ranges::sort(owned, {}, &EntityRef::id);
    owned.erase(std::unique(owned.begin(), owned.end()), owned.end());
    guest.owned_after_pruning = owned.size();
  }
  owned.push_back(entity);
}

void Guests::order(Guest& guest, replication::ViewCommand command) {
  using Kind = replication::ViewCommand::Kind;
  if (command.kind == Kind::show || command.kind == Kind::hide)
    guest.shown[command.id] = command.kind == Kind::show;
  if (command.kind == Kind::forget) guest.shown.erase(command.id);
  if (command.kind == Kind::leave_group) guest.groups.erase(command.group);
  if (command.kind == Kind::join_group) guest.groups.insert(command.group);
  if (guest.shown.size() > (2 * guest.shown_after_pruning) + 8) {
    absl::erase_if(guest.shown,
                   [&](const auto& each) { return authority.find(each.first) == nullptr; });
    guest.shown_after_pruning = guest.shown.size();
  }
  lookouts.apply(command, authority, guest.viewpoint);
  command.viewer = guest.viewer;
  command.peer = guest.peer.id();
  commands.push_back(command);
}

bool Guests::deliver_messages(replication::ViewerIndex viewer, PeerId id) {
  if (!viewers_.has(viewer) || viewers_[viewer].peer != id) return false;
  const Guest& guest = *viewers_[viewer].guest;
  if (guest.phase == Phase::present && !guest.join_failed && guest.line != nullptr) {
    handlers_.drain(*guest.line, authority.scheduler, guest.peer);
  }
  return true;
}

void Guests::set_handler(LaneId lane, MessageHandlers<Peer>::Handler handler) {
  handlers_.set(lane, std::move(handler));
  new_handler_ = true;
}

// What came before its lane had a handler raises no new event.
void Guests::serve_new_handlers() {
  if (!std::exchange(new_handler_, false)) return;
  for (const Peer& peer : peers_) deliver_messages(find(peer)->viewer, peer.id());
}

}  // namespace tickwire::detail
