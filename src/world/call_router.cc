#include "world/call_router.h"

#include <absl/strings/str_cat.h>

#include "world/authority.h"

namespace tickwire::detail {
namespace {

constexpr std::size_t kMaxChosenPeers = 4096;
constexpr std::size_t kRunningCallBytes = 1024;
constexpr double kRelayBurstSeconds = 10;
/// How long the server waits for a client's reply to another client's call.
constexpr Duration kRelayTimeout = std::chrono::seconds(60);

/// Counts a call against its client for as long as it runs.
class Running {
 public:
  Running(const Guests& guests, PeerId peer, std::size_t bytes)
      : guests_(guests), peer_(peer), bytes_(bytes) {
    guests_.find(peer_)->running_bytes += bytes_;
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    if (Guest* guest = guests_.find(peer_)) guest->running_bytes -= bytes_;
  }

 private:
  const Guests& guests_;
  PeerId peer_;
  std::size_t bytes_;
};

}  // namespace

CallRouter::CallRouter(Authority& authority)
    : Exchange(authority),
      authority_(authority),
      relay_hooks_(kinds.size()),
      request_hooks_(authority.stores.size()) {
  set_handler(kValueType<OwnershipRequest>,
              [this](Invocation call) -> Task<absl::Status> { co_return grant_or_deny(call); });
}

void CallRouter::set_relay_hook(const ValueType& type, RelayHook hook) {
  relay_hooks_[number_of(type)] = std::make_shared<RelayHook>(std::move(hook));
}

void CallRouter::set_request_hook(const Store& store, RequestHook hook) {
  request_hooks_[store.index] = std::make_shared<RequestHook>(std::move(hook));
}

absl::Status CallRouter::grant_or_deny(const Invocation& call) {
  Record& record = call.target.record();
  const std::shared_ptr<RequestHook> hook = request_hooks_[Store::of(record).index];
  if (hook != nullptr && call.caller) (*hook)(record, call.caller);
  if (!call.target) return target_gone();
  if (call.target.owner() == call.caller.id()) return absl::OkStatus();
  return absl::PermissionDeniedError("the server did not grant ownership");
}

Peer CallRouter::peer_of(PeerId id) const { return authority_.guests.peer(id); }

void CallRouter::on_malformed(const Request& request, const absl::Status& cause) {
  authority_.expel(request.caller, cause.message());
}

bool CallRouter::take_call(Guest& from, EntityId seen, BitReader& in) {
  Request request{.caller = from.peer.id(), .deadline = core.scheduler.now() + kRelayTimeout};
  EntityId target{};
  if (!read_call_head(in, request, target)) return false;
  request.chosen = kinds[request.number].type->options.to == To::chosen;
  const std::uint64_t peers = request.chosen ? in.read_varint() : 0;
  if (peers > std::min(kMaxChosenPeers, in.bits_left() / 8)) return false;
  for (std::uint64_t i = 0; i < peers; ++i) request.peers.push_back(PeerId{in.read_varint()});
  const Bytes message = in.take_rest();
  if (in.failed()) return false;
  request.bytes.assign(message.begin(), message.end());
  // What is hidden from the caller is answered just as what has gone.
  Record* record = target == seen ? find_target(request.number, target) : nullptr;
  // A sender on another shard may not have heard yet that the game has hidden it.
  if (record != nullptr && from.peer.may_see(EntityRef(*record)))
    request.target = EntityRef(*record);
  if (const absl::Status limited = check_rate(from, request); !limited.ok()) {
    answer(request, limited);
  } else {
    start(std::move(request));
  }
  return true;
}

void CallRouter::take_unseen(PeerId peer, CallSerial serial) {
  complete_from(peer, serial, absl::NotFoundError("the client does not see the target"), {});
}

absl::Status CallRouter::deny(const Request& request, absl::Status why) {
  ++core.call_stats.denied;
  if (absl::IsResourceExhausted(why)) ++core.call_stats.rate_limited;
  const auto what = [&] {
    return absl::StrCat("from peer ", static_cast<std::uint64_t>(request.caller),
                        " was denied: ", why.message());
  };
  report(request.number, what, why.code());
  return why;
}

absl::Status CallRouter::check_rate(Guest& from, const Request& request) {
  const Instant now = core.scheduler.now();
  const auto refuse = [&](const auto&... limit) {
    return deny(request, absl::ResourceExhaustedError(absl::StrCat("the limit is ", limit...)));
  };
  if (!from.calls.take(1, {limits.calls_per_second, limits.burst}, now)) {
    return refuse(limits.calls_per_second, " calls a second");
  }
  if (const double rate = kinds[request.number].type->options.rate; rate > 0) {
    from.calls_by_type.resize(kinds.size());
    TokenBucket& bucket = from.calls_by_type[static_cast<std::size_t>(request.number)];
    if (!bucket.take(1, {rate, std::max(2 * rate, 1.0)}, now))
      return refuse(rate, " of these a second");
  }
  if (from.running_bytes > limits.running_bytes) {
    return refuse(limits.running_bytes, " bytes of calls that are still running");
  }
  return absl::OkStatus();
}

absl::Status CallRouter::check_caller(const Request& request) {
  const Kind& kind = kinds[request.number];
  const Callers callers = *kind.type->options.callers;
  if (callers == Callers::server) {
    return deny(request, absl::PermissionDeniedError("only the server may make this call"));
  }
  if (kind.on_entity && !request.target) return target_gone();
  if (callers == Callers::owner && request.target.owner() != request.caller) {
    return deny(request, absl::PermissionDeniedError("only the target's owner may make this call"));
  }
  return absl::OkStatus();
}

absl::Status CallRouter::clear_relay(Request& request) {
  if (!request.remote || std::exchange(request.cleared, true)) return absl::OkStatus();
  const CallType& type = *kinds[request.number].type;
  if (!type.options.between_clients) {
    return deny(request, absl::PermissionDeniedError(
                             "it would reach another client, and its type is not between_clients"));
  }
  // A call longer than a burst takes all of one.
  const double rate = limits.relayed_bytes_per_second;
  const double burst = rate * kRelayBurstSeconds;
  const double size = std::min(static_cast<double>(request.bytes.size()), burst);
  Guest* from = authority_.guests.find(request.caller);
  if (from != nullptr && !from->relayed.take(size, {rate, burst}, core.scheduler.now())) {
    return deny(request, absl::ResourceExhaustedError(absl::StrCat(
                             "the limit is ", rate, " bytes a second to other clients")));
  }
  const Boxed message(*type.message->value);
  if (absl::Status status = load(request, message.get()); !status.ok()) return status;
  bool allowed = true;
  if (const std::shared_ptr<RelayHook> hook = relay_hooks_[request.number]) {
    try {
      allowed = (*hook)({request.target, peer_of(request.caller), message.get()});
    } catch (...) {
      core.scheduler.report(current_exception_status("a relay hook"));
      allowed = false;
    }
  }
  if (!allowed) return deny(request, absl::PermissionDeniedError("the server did not pass it on"));
  if (type.target != nullptr && !request.target) return target_gone();
  ++core.call_stats.relayed;
  return save(*type.message, message.get(), request);
}

Task<absl::Status> CallRouter::perform(Request& request) {
  std::optional<Running> running;
  if (request.remote) {
    const Guests& guests = authority_.guests;
    running.emplace(guests, request.caller, request.bytes.size() + kRunningCallBytes);
    Guest& guest = *guests.find(request.caller);
    if (guest.phase < Guest::Phase::present) {
      const Signal::Wait joined = guest.joined.wait();
      co_await joined;
    }
    if (guest.join_failed) co_return absl::UnavailableError("the join failed");
    if (absl::Status status = check_caller(request); !status.ok()) co_return status;
  }
  Task<absl::Status> routing = route(request);
  co_return co_await routing;
}

Task<absl::Status> CallRouter::route(Request& request) {
  const Kind& kind = kinds[request.number];
  const To to = request.chosen ? To::chosen : kind.type->options.to;
  Task<absl::Status> rest;
  if (to == To::everyone || to == To::others || to == To::chosen) {
    if (absl::Status status = clear_relay(request); !status.ok()) co_return status;
  }
  if (to == To::active_side && kind.on_entity) {
    rest = to_active_side(request);
  } else if (to == To::owner && request.target.owner() != PeerId{}) {
    rest = to_client(request, request.target.owner(), false);
  } else if (to == To::chosen && request.peers.size() == 1) {
    rest = to_client(request, request.peers.front(), false);
  } else if (to == To::chosen) {
    std::ranges::sort(request.peers);
    request.peers.erase(std::unique(request.peers.begin(), request.peers.end()),
                        request.peers.end());
    note(request, Commit::Route::peers, request.peers);
    for (const PeerId peer : request.peers) {
      const Guest* guest = recipient(request, peer);
      if (guest != nullptr) post(request, {.viewer = guest->viewer, .peer = peer}, {}, false);
    }
    request.bytes.clear();
    co_return absl::OkStatus();
  } else if (to == To::everyone || to == To::others) {
    note(request, to == To::others ? Commit::Route::others : Commit::Route::everyone);
    post(request, {.to_all = true, .peer = to == To::others ? request.caller : PeerId{}}, {},
         false);
    if (to == To::others && !request.remote) co_return absl::OkStatus();
    rest = run_here(request, true);
  } else {
    note(request, Commit::Route::server);
    rest = run_here(request, false);
  }
  co_return co_await rest;
}

// The active side may move while the call is on its way, and the call then follows it.
Task<absl::Status> CallRouter::to_active_side(Request& request) {
  while (request.target && !request.target.is_active()) {
    Task<absl::Status> asking = to_client(request, request.target.owner(), true);
    absl::Status result = co_await asking;
    if (result.raw_code() != static_cast<int>(kNotActive)) co_return result;
    if (core.scheduler.now() >= request.deadline) {
      co_return absl::DeadlineExceededError("the active side kept moving");
    }
  }
  note(request, Commit::Route::server);
  Task<absl::Status> running = run_here(request, false);
  co_return co_await running;
}

const Guest* CallRouter::recipient(const Request& request, PeerId peer) const {
  const Guest* guest = authority_.guests.find(peer);
  if (guest == nullptr || guest->gone) return nullptr;
  // A client that has not got through its join is not for other clients to reach.
  const bool joined = guest->phase >= Guest::Phase::present && !guest->join_failed;
  return joined || !request.remote ? guest : nullptr;
}

Task<absl::Status> CallRouter::to_client(Request& request, PeerId peer, bool as_active_side) {
  if (peer != request.caller) {
    if (absl::Status status = clear_relay(request); !status.ok()) co_return status;
  }
  const Guest* guest = recipient(request, peer);
  if (guest == nullptr) co_return absl::UnavailableError("the client has left");
  note(request, as_active_side ? Commit::Route::writer : Commit::Route::peers, {&peer, 1});
  const replication::Letter envelope{.viewer = guest->viewer, .peer = peer};
  const bool may_return =
      as_active_side && kinds[request.number].type->options.delivery == reliable;
  if (!request.awaited && !may_return) {
    post(request, envelope, {}, as_active_side);
    co_return absl::OkStatus();
  }
  CallTicket ticket = expect_reply(peer, request.deadline);
  post(request, envelope, ticket->serial, as_active_side);
  Task<absl::Status> waiting = take_reply(std::move(ticket), request);
  co_return co_await waiting;
}

void CallRouter::post(const Request& request, replication::Letter envelope, CallSerial serial,
                      bool as_active_side) {
  const Kind& kind = kinds[request.number];
  envelope.reliable = kind.type->options.delivery == reliable;
  envelope.call = static_cast<std::uint32_t>(request.number);
  envelope.needs_sight = kind.on_entity;
  envelope.token = static_cast<std::uint64_t>(serial);
  letter.clear();
  append_call_head(request, serial, letter);
  append_numbers(letter, request.caller, as_active_side);
  append_bytes(letter, request.bytes);
  authority_.post(envelope, request.target, request.named, letter);
}

void CallRouter::note(const Request& request, Commit::Route route, std::span<const PeerId> peers) {
  if (request.number == CallNumber{}) return;
  for (const std::weak_ptr<Wiretap>& each : authority_.wiretaps) {
    if (const std::shared_ptr<Wiretap> wiretap = each.lock()) {
      wiretap->note({.type = static_cast<std::uint32_t>(request.number) - 1,
                     .route = route,
                     .caller = request.caller,
                     .target = request.target.id()},
                    peers, request.bytes);
    }
  }
}

void CallRouter::answer(Request& request, const absl::Status& result) {
  const Guest* guest = authority_.guests.find(request.caller);
  if (!request.awaited || guest == nullptr) return;
  if (kinds[request.number].type->reply == nullptr || !result.ok()) {
    request.bytes.clear();
    request.named.clear();
  }
  letter.clear();
  append_reply(request, result, letter);
  authority_.post({.viewer = guest->viewer,
                   .peer = request.caller,
                   .call = static_cast<std::uint32_t>(request.number)},
                  request.target, request.named, letter);
}

}  // namespace tickwire::detail
