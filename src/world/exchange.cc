#include "world/exchange.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/probes.h"
#include "world/undeclared.h"

namespace tickwire::detail {
namespace {

constexpr int kMaxNestedCalls = 64;
constexpr std::size_t kMaxErrorBytes = 400;

const CallType& ownership_request() {
  static const CallType kType = describe_call<OwnershipRequest>(
      "request_ownership", {.to = To::server, .callers = Callers::any_viewer});
  return kType;
}

CallTicket ended_call(absl::Status status) {
  CallTicket ticket(new PendingCall);
  ticket->status = std::move(status);
  return ticket;
}

/// The other side's words, made safe to print and otherwise left as they are.
std::string printable(Bytes text) {
  const std::string_view raw = as_text(text);
  const bool plain = raw.size() <= kMaxErrorBytes &&
                     std::ranges::all_of(raw, [](char c) { return c >= ' ' && c <= '~'; });
  return plain ? std::string(raw) : quote(raw);
}

CallTicket begin_on(const EntityRef& target, const Outgoing& call, bool awaited) {
  if (!target) return ended_call(absl::NotFoundError("the target has gone"));
  return Store::of(target.record()).core.exchange().begin(target, call, awaited);
}

}  // namespace

void EndCall::operator()(PendingCall* call) const {
  if (call->exchange != nullptr) call->exchange->forget(*call);
  delete call;
}

CallTicket begin_call(const EntityRef& target, const Outgoing& call) {
  return begin_on(target, call, true);
}
CallTicket begin_call(Core& core, const Outgoing& call) {
  return core.exchange().begin({}, call, true);
}
absl::Status tell(const EntityRef& target, const Outgoing& call) {
  return begin_on(target, call, false)->status;
}
absl::Status tell(Core& core, const Outgoing& call) {
  return core.exchange().begin({}, call, false)->status;
}

Task<absl::Status> await_result(CallTicket ticket, const MessageType* type, std::byte* value) {
  if (ticket->exchange != nullptr) {
    const Signal::Wait done = ticket->done.wait();
    co_await done;
  }
  if (!ticket->status.ok() || type == nullptr) co_return ticket->status;
  const absl::Status status =
      load_from(ticket->reply, [&](BitInputArchive& ar) { type->load(ar, value); });
  if (status.ok()) co_return status;
  co_return absl::DataLossError(absl::StrCat("the reply cannot be read: ", status.message()));
}

Exchange::Exchange(Core& owner) : core(owner), tasks_(owner.scheduler) {
  kinds.push_back({.type = &ownership_request(), .on_entity = true});
  for (const CallType& type : core.schema.call_types()) {
    kinds.push_back({.type = &type, .on_entity = type.target != nullptr});
  }
  for (std::uint32_t number = 0; number < kinds.size(); ++number) {
    Kind& kind = kinds[CallNumber{number}];
    numbers_[kind.type->message->value] = CallNumber{number};
    kind.label = {ZoneKind::call, kind.type->name, number};
  }
}

Exchange::~Exchange() {
  tasks_.cancel();
  for (const auto& [serial, call] : pending_) {
    call->exchange = nullptr;
    call->status = absl::CancelledError("the world has ended");
    call->done.notify_all();
  }
}

absl::Status Exchange::target_gone() { return absl::NotFoundError("the target has gone"); }

CallNumber Exchange::number_of(const ValueType& type) const {
  const auto found = numbers_.find(&type);
  if (found != numbers_.end()) return found->second;
  throw UsageError(undeclared(type, "a call", "call"));
}

void Exchange::set_handler(const ValueType& type, CallHandler handler) {
  kinds[number_of(type)].handler = std::make_shared<CallHandler>(std::move(handler));
}

CallTicket Exchange::begin(const EntityRef& target, const Outgoing& call, bool awaited) {
  Request request{
      .number = number_of(call.type), .target = target, .caller = core.self, .awaited = awaited};
  const CallType& type = *kinds[request.number].type;
  if (call.to.peers) request.peers.assign(call.to.peers->begin(), call.to.peers->end());
  if (call.to.peer) request.peers.push_back(*call.to.peer);
  request.chosen = type.options.to == To::chosen || call.to.peer || call.to.peers;
  if (request.chosen && type.options.to != To::chosen && !core.is_authority()) {
    throw UsageError("call " + quote(type.name) +
                     " does not go To::chosen, so a client lists no peers");
  }
  if (request.chosen && awaited && type.reply != nullptr && request.peers.size() != 1) {
    throw UsageError("call " + quote(type.name) + " has a reply, so it needs exactly one peer");
  }
  if (depth_ == kMaxNestedCalls) {
    return ended_call(absl::ResourceExhaustedError(
        absl::StrCat("calls run inside one another, and the limit is ", kMaxNestedCalls)));
  }
  if (absl::Status status = save(*type.message, call.message, request); !status.ok()) {
    return ended_call(std::move(status));
  }
  ++core.call_stats.made;
  const Instant now = core.scheduler.now();
  request.deadline = call.to.timeout >= kNever - now ? kNever : now + call.to.timeout;
  CallTicket ticket = expect_reply({}, request.deadline);
  request.serial = ticket->serial;
  ++depth_;
  start(std::move(request));
  --depth_;
  return ticket;
}

void Exchange::start(Request request) { tasks_.spawn_now(serve(std::move(request))); }

Task<> Exchange::serve(Request request) {
  Task<absl::Status> performing = perform(request);
  const absl::Status result = co_await performing;
  if (!result.ok()) request.bytes.clear();
  if (request.remote) answer(request, result);
  const bool heard =
      request.remote ? request.awaited : complete(request.serial, result, request.bytes);
  // Denials and exceptions were reported where they arose, and a target may well go first.
  const bool told = absl::IsPermissionDenied(result) || absl::IsResourceExhausted(result) ||
                    absl::IsInternal(result) || absl::IsNotFound(result) ||
                    absl::IsUnavailable(result) || absl::IsDeadlineExceeded(result);
  if (heard || result.ok() || told || !core.ended.ok()) co_return;
  report(request.number, [&] { return absl::StrCat("failed: ", result.message()); }, result.code());
}

Task<absl::Status> Exchange::run_here(Request& request, bool optional) {
  const Kind& kind = kinds[request.number];
  const std::shared_ptr<CallHandler> handler = kind.handler;
  if (handler == nullptr) {
    if (optional) co_return absl::OkStatus();
    co_return absl::UnimplementedError("call " + quote(kind.type->name) +
                                       " has no handler on the " +
                                       (core.is_authority() ? "server" : "client"));
  }
  if (kind.on_entity && !request.target) co_return target_gone();
  const Boxed message(*kind.type->message->value);
  if (absl::Status status = load(request, message.get()); !status.ok()) co_return status;
  const MessageType* reply_type = kind.type->reply;
  const Boxed reply(reply_type != nullptr ? *reply_type->value : kValueType<bool>);
  ++core.call_stats.handled;
  absl::Status result;
  try {
    Task<absl::Status> running =
        (*handler)({request.target, peer_of(request.caller), message.get(), reply.get()});
    TaskAccess::promise(running).label = &kind.label;
    TICKWIRE_PROBE(call, kind.type->name.c_str(), static_cast<std::uint64_t>(request.caller));
    result = co_await running;
  } catch (...) {
    // An exception's text may hold details of the game, which are not for the caller.
    result = kind.on_entity && !request.target ? target_gone()
                                               : absl::InternalError("the handler failed");
    const absl::Status fault = current_exception_status("its handler");
    report(request.number, [&] { return absl::StrCat("failed: ", fault.message()); }, fault.code());
  }
  request.bytes.clear();
  request.named.clear();
  co_return result.ok() && reply_type != nullptr ? save(*reply_type, reply.get(), request) : result;
}

absl::Status Exchange::save(const MessageType& type, const std::byte* value, Request& request) {
  const CallType& call = *kinds[request.number].type;
  const bool small = &type == call.message && call.options.delivery == unreliable;
  absl::Status status =
      save_into(saved_, small ? kMaxUnreliableCallBytes : kMaxCallBytes, [&](BitOutputArchive& ar) {
        named_.clear();
        ar.named = &named_;
        type.save(ar, value);
      });
  if (!status.ok()) {
    return absl::InvalidArgumentError(absl::StrCat(&type == call.message ? "" : "the reply to ",
                                                   "call ", quote(call.name),
                                                   " cannot be sent: ", status.message()));
  }
  request.bytes.assign(saved_.begin(), saved_.end());
  std::ranges::sort(named_);
  request.named.assign(named_.begin(), std::unique(named_.begin(), named_.end()));
  return status;
}

absl::Status Exchange::load(const Request& request, std::byte* value) {
  const CallType& type = *kinds[request.number].type;
  absl::Status status =
      load_from(request.bytes, [&](BitInputArchive& ar) { type.message->load(ar, value); });
  if (status.ok()) return status;
  status = absl::InvalidArgumentError(
      absl::StrCat("call ", quote(type.name), " cannot be read: ", status.message()));
  if (request.remote) on_malformed(request, status);
  return status;
}

CallTicket Exchange::expect_reply(PeerId from, Instant deadline) {
  core.busy = true;
  CallTicket ticket(new PendingCall);
  ticket->serial = CallSerial{++last_serial_};
  ticket->from = from;
  ticket->deadline = deadline;
  pending_.emplace(ticket->serial, ticket.get());
  ticket->exchange = this;
  next_deadline_ = std::min(next_deadline_, deadline);
  return ticket;
}

Task<absl::Status> Exchange::take_reply(CallTicket ticket, Request& request) {
  if (ticket->exchange != nullptr) {
    const Signal::Wait done = ticket->done.wait();
    co_await done;
  }
  if (!ticket->status.ok()) co_return ticket->status;
  request.bytes = std::move(ticket->reply);
  request.named.clear();
  co_return absl::OkStatus();
}

bool Exchange::complete(CallSerial serial, absl::Status status, Bytes reply) {
  const auto found = pending_.find(serial);
  if (found == pending_.end()) return false;
  PendingCall& call = *found->second;
  pending_.erase(found);
  call.exchange = nullptr;
  call.status = std::move(status);
  call.reply.assign(reply.begin(), reply.end());
  call.done.resume_all();
  return true;
}

void Exchange::complete_where(absl::FunctionRef<bool(const PendingCall&)> test,
                              const absl::Status& why) {
  std::vector<CallSerial> serials;
  for (const auto& [serial, call] : pending_) {
    if (test(*call)) serials.push_back(serial);
  }
  std::ranges::sort(serials);
  for (const CallSerial serial : serials) complete(serial, why, {});
}

void Exchange::expire() {
  const Instant now = core.scheduler.now();
  if (now < next_deadline_) return;
  next_deadline_ = kNever;
  complete_where(
      [&](const PendingCall& call) {
        if (call.deadline > now) next_deadline_ = std::min(next_deadline_, call.deadline);
        return call.deadline <= now;
      },
      absl::DeadlineExceededError("no reply came in time"));
}

void Exchange::fail_calls_to(PeerId peer, const absl::Status& why) {
  if (pending_.empty()) return;
  complete_where([&](const PendingCall& call) { return call.from == peer; }, why);
}

void Exchange::append_reply(const Request& request, const absl::Status& result,
                            std::vector<std::byte>& out) {
  append_numbers(out, LetterKind::reply, request.serial, result.raw_code());
  const Bytes text = std::as_bytes(std::span(result.message().data(), result.message().size()));
  append_bytes(
      out, result.ok() ? Bytes(request.bytes) : text.first(std::min(text.size(), kMaxErrorBytes)));
}

bool Exchange::read_reply(PeerId from, BitReader& in) {
  const CallSerial serial{in.read_varint()};
  const std::uint64_t code = in.read_varint();
  const Bytes rest = in.take_rest();
  if (in.failed() || code > static_cast<std::uint64_t>(kNotActive)) return false;
  complete_from(from, serial,
                {static_cast<absl::StatusCode>(code), code == 0 ? "" : printable(rest)},
                code == 0 ? rest : Bytes());
  return true;
}

void Exchange::complete_from(PeerId from, CallSerial serial, absl::Status status, Bytes reply) {
  const auto found = pending_.find(serial);
  if (found != pending_.end() && found->second->from == from)
    complete(serial, std::move(status), reply);
}

void Exchange::append_call_head(const Request& request, CallSerial serial,
                                std::vector<std::byte>& out) const {
  append_numbers(out, LetterKind::call, request.number, serial);
  if (kinds[request.number].on_entity) append_numbers(out, request.target.id());
}

bool Exchange::read_call_head(BitReader& in, Request& request, EntityId& target) const {
  const std::uint64_t number = in.read_varint();
  if (number >= kinds.size()) return false;
  request.number = static_cast<CallNumber>(number);
  request.serial = CallSerial{in.read_varint()};
  request.remote = true;
  request.awaited = request.serial != CallSerial{};
  if (kinds[request.number].on_entity) target = EntityId{in.read_varint()};
  return true;
}

Record* Exchange::find_target(CallNumber number, EntityId id) const {
  Record* record = core.find(id);
  const ValueType* wanted = kinds[number].type->target;
  const bool suits =
      record != nullptr && (wanted == nullptr || Store::of(*record).type.value == wanted);
  return suits ? record : nullptr;
}

void Exchange::report(CallNumber number, absl::FunctionRef<std::string()> what,
                      absl::StatusCode code) {
  Kind& kind = kinds[number];
  if (!kind.reports.pass(core.scheduler.now())) return;
  core.scheduler.report({code, absl::StrCat("call ", quote(kind.type->name), " ", what())});
}

}  // namespace tickwire::detail
