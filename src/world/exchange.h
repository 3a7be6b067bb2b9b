#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <memory>
#include <vector>

#include "base/once_a_second.h"
#include "world/core.h"
#include "world/letter.h"

namespace tickwire::detail {

/// A call's place in the schema, plus one. Zero is the request for ownership.
enum class CallNumber : std::uint32_t {};
/// Matches a reply to its call. Zero asks for none.
enum class CallSerial : std::uint64_t {};

using CallBytes = absl::InlinedVector<std::byte, 64>;

struct PendingCall : Pooled {
  /// Null once the result is in.
  Exchange* exchange = nullptr;
  CallSerial serial{};
  /// The client whose reply is awaited, on the server.
  PeerId from{};
  Instant deadline = kNever;
  absl::Status status;
  CallBytes reply;
  Signal done;
};

/// A call on its way through one side.
struct Request {
  CallNumber number{};
  EntityRef target;
  PeerId caller{};
  /// On a client, who that was when the call came. No reply goes to a later room.
  PeerId called{};
  /// It came in a letter, and is not this side's own.
  bool remote = false;
  bool awaited = false;
  /// Of the `PendingCall` here, or of the one at the side that it came from.
  CallSerial serial{};
  Instant deadline = kNever;
  bool chosen = false;
  /// The server has let it go on to other clients.
  bool cleared = false;
  absl::InlinedVector<PeerId, 2> peers;
  /// The message, and then the reply; and the entities that it names.
  CallBytes bytes;
  absl::InlinedVector<EntityId, 2> named;
};

/// What both sides do with remote calls: make them, run handlers, and wait for replies.
class Exchange {
 public:
  explicit Exchange(Core& owner);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  virtual ~Exchange();

  void set_handler(const ValueType& type, CallHandler handler);
  [[nodiscard]] bool handles(CallNumber number) const { return kinds[number].handler != nullptr; }
  CallTicket begin(const EntityRef& target, const Outgoing& call, bool awaited);
  void forget(const PendingCall& call) { pending_.erase(call.serial); }

  /// Ends the calls whose deadline has passed.
  void expire();
  /// Ends the calls that wait for `peer`, which on a client is all of them.
  void fail_calls_to(PeerId peer, const absl::Status& why);
  void cancel_tasks() { tasks_.cancel(); }

 protected:
  struct Kind {
    const CallType* type = nullptr;
    bool on_entity = false;
    /// Shared with the calls that are running it.
    std::shared_ptr<CallHandler> handler;
    OnceASecond reports{};
    ZoneLabel label;
  };

  /// The code of a reply from a client that is no longer the active side. The call did not run.
  static constexpr auto kNotActive = static_cast<absl::StatusCode>(64);
  static absl::Status target_gone();

  /// Takes the call where it goes. It leaves the reply in `request.bytes`.
  virtual Task<absl::Status> perform(Request& request) = 0;
  /// Sends the result of a remote call, if its caller waits for one.
  virtual void answer(Request& request, const absl::Status& result) = 0;
  [[nodiscard]] virtual Peer peer_of(PeerId id) const = 0;
  /// The request's own side sent bytes that are no message of its type.
  virtual void on_malformed(const Request& request, const absl::Status& cause) = 0;

  void start(Request request);
  /// With `optional`, having no handler is no error.
  Task<absl::Status> run_here(Request& request, bool optional);
  absl::Status save(const MessageType& type, const std::byte* value, Request& request);
  absl::Status load(const Request& request, std::byte* value);

  CallTicket expect_reply(PeerId from, Instant deadline);
  /// Awaitable: moves the reply into `request`.
  static Task<absl::Status> take_reply(CallTicket ticket, Request& request);
  /// Reads the rest of a reply letter. False if it is malformed.
  bool read_reply(PeerId from, BitReader& in);
  /// Does nothing if the reply is late, or the call waits for another peer.
  void complete_from(PeerId from, CallSerial serial, absl::Status status, Bytes reply);
  static void append_reply(const Request& request, const absl::Status& result,
                           std::vector<std::byte>& out);
  /// Reads a call letter up to its target's id, which it gives. False if it is malformed.
  bool read_call_head(BitReader& in, Request& request, EntityId& target) const;
  void append_call_head(const Request& request, CallSerial serial,
                        std::vector<std::byte>& out) const;
  /// Null unless the entity is here and of the call's target type.
  [[nodiscard]] Record* find_target(CallNumber number, EntityId id) const;

  /// Reports a fault of one type of call at most once a second.
  void report(CallNumber number, absl::FunctionRef<std::string()> what, absl::StatusCode code);
  [[nodiscard]] CallNumber number_of(const ValueType& type) const;

  Core& core;
  Table<CallNumber, Kind> kinds;
  /// For putting a letter together. Nothing that could make a call runs meanwhile.
  std::vector<std::byte> letter;

 private:
  Task<> serve(Request request);
  /// False if nobody waits for it.
  bool complete(CallSerial serial, absl::Status status, Bytes reply);
  void complete_where(absl::FunctionRef<bool(const PendingCall&)> test, const absl::Status& why);

  absl::flat_hash_map<const ValueType*, CallNumber> numbers_;
  absl::flat_hash_map<CallSerial, PendingCall*> pending_;
  std::uint64_t last_serial_ = 0;
  Instant next_deadline_ = kNever;
  /// How many calls made here are running inside one another.
  int depth_ = 0;
  std::vector<std::byte> saved_;
  std::vector<EntityId> named_;
  Scope tasks_;
};

}  // namespace tickwire::detail
