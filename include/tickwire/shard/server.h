#pragma once

#include <absl/functional/any_invocable.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tickwire/endpoint/options.h"
#include "tickwire/io/cpu.h"
#include "tickwire/shard/room.h"

namespace tickwire {

struct ServerOptions {
  /// An address or a host name, and a port. Port 0 takes a free one.
  std::string listen = "127.0.0.1:7777";
  /// Where clients reach the server, if that differs: see `ListenOptions`.
  std::string public_address;
  /// The default is the development key. It protects nothing, so it listens on loopback only.
  PrivateKey key = PrivateKey::unchosen();
  AdmissionHook admit;
  /// Describes the room that `admit` has named, if none such is open. Without this, the client is
  /// refused. Several threads may call it at once, even for one room.
  std::function<absl::StatusOr<RoomPlan>(const Admission&)> plan_room;
  /// Of the main room, and of any other that gives none.
  int tick_rate = 60;
  /// Threads, each with its own socket and rooms. Zero is one for each usable CPU. More than there
  /// are usable CPUs are not pinned.
  int shards = 1;
  /// `RoomOptions::senders` of the main room.
  int senders = 0;
  std::size_t max_rooms = 10'000;
  /// For `blocking`. A thread starts when it is first needed. With none, a job runs in place.
  std::size_t blocking_threads = 8;
  std::size_t max_waiting_jobs = 16'384;
  /// How long a server that stops, or a room that closes, waits for leave hooks and blocking jobs.
  /// In a stop, clients have the first quarter of it, and at most 2 s, to take their messages.
  Duration shutdown_timeout = std::chrono::seconds(10);
  /// When message handlers run. Joins, inputs and leaves always wait for `early_update`.
  Latency latency = Latency::at_tick;
  Backend backend = Backend::automatic;
  PinOptions pin;
  /// The lanes, the client limit, and the deadline and cap on logins are here.
  ListenerOptions transport;
  /// Sends everything through a simulated link, whose losses follow from `link_seed`.
  std::optional<Link> link;
  std::uint64_t link_seed = 1;
  /// The log. It runs on a thread of its own, so it may block, and has had every report by the time
  /// that the server has ended. A `PolledServer` has no such thread, and calls it in place.
  Reporter reporter = report_to_stderr;
  /// With bursts of five seconds' worth. The rest are dropped and counted. Zero lifts the limit.
  std::size_t reports_per_second = 20;
};

/// Totals since the start, over all rooms and shards.
struct ServerStats {
  std::int64_t ticks = 0;
  /// Ticks that were skipped because the server was too far behind to catch up.
  std::int64_t missed_ticks = 0;
  /// Ticks that were stepped late, together with the next, and so not sent by themselves.
  std::int64_t merged_ticks = 0;
  /// Times that a frame, or a room's tasks between two frames, took longer than a tick.
  std::int64_t overruns = 0;
  /// From the start of a frame until its datagrams have left.
  Duration frame_time{};
  Duration longest_frame{};

  std::size_t rooms = 0;
  std::size_t clients = 0;
  std::size_t peak_clients = 0;
  std::uint64_t moves = 0;
  /// Clients whom the hook let in, but whose room was gone or full, or its shard overloaded.
  std::uint64_t joins_refused = 0;
  /// Inputs that were too long or did not decode, and jobs that met a full inbox.
  std::uint64_t inputs_refused = 0;
  std::uint64_t posts_refused = 0;
  /// Calls, and datagrams for another shard, that met a full queue; and blocking jobs that did.
  std::uint64_t letters_refused = 0;
  std::uint64_t jobs_refused = 0;
  std::uint64_t reports_dropped = 0;

  /// Entity updates sent, those of them that had no baseline, and how many were encoded for that.
  std::uint64_t records_sent = 0;
  std::uint64_t absolute_records_sent = 0;
  std::uint64_t records_encoded = 0;
  /// Times that the residual codes adapted to the data.
  std::uint64_t models_fitted = 0;
  /// Frames of clients in which a budget held something back.
  std::uint64_t thinned_frames = 0;
  /// Entities kept from a client because it held the most that one may.
  std::uint64_t entries_refused = 0;

  SocketCounters socket;
  ListenerStats transport;
  AdmissionStats logins;
};

struct ShardStats {
  /// The CPU that its thread is pinned to.
  std::optional<int> cpu;
  /// For a `PolledServer`, the time that has passed inside its polls.
  Duration cpu_time{};
  /// The share of the last half second in which it was at work.
  double load = 0;
  /// It refuses new clients.
  bool overloaded = false;
  /// The rooms that it runs or sends for, and the connections that it holds.
  std::size_t rooms = 0;
  std::size_t clients = 0;
};

/// What a client in the server's own process needs to connect, through memory:
///
///     auto host = Client::connect(schema, link.options, std::move(link.socket));
struct HostLink {
  /// The address and the key are filled in. Add a credential if the admission hook wants one.
  ConnectOptions options;
  std::unique_ptr<Socket> socket;
};

/// An authoritative server on pinned threads of its own. Any thread may use this object.
class Server {
 public:
  /// Runs `game` in the main room. Returns once the server is listening and a plain `game` function
  /// has run. The error names what went wrong: the schema, an option, the address, the port, or an
  /// exception from that function.
  static absl::StatusOr<std::unique_ptr<Server>> start(const Schema& schema,
                                                       const ServerOptions& options, Game game);
  /// The same with no room yet.
  static absl::StatusOr<std::unique_ptr<Server>> start(const Schema& schema,
                                                       const ServerOptions& options);

  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  /// Stops the server, and waits for its threads. Do not destroy a server from its own game.
  virtual ~Server() = default;

  [[nodiscard]] virtual Address address() const = 0;
  /// What to give to clients: the option of that name, or else the bound address.
  [[nodiscard]] virtual const std::string& public_address() const = 0;
  /// "uring" or "epoll", unless another back end was asked for.
  [[nodiscard]] virtual std::string_view backend() const = 0;
  /// Why io_uring is not in use, where the choice was left to the server. Empty otherwise.
  [[nodiscard]] virtual std::string_view fallback_reason() const = 0;
  /// The CPU that its first shard is pinned to.
  [[nodiscard]] virtual std::optional<int> cpu() const = 0;
  [[nodiscard]] virtual ServerStats stats() const = 0;
  [[nodiscard]] virtual std::vector<ShardStats> shards() const = 0;
  [[nodiscard]] virtual Rooms& rooms() = 0;

  /// Fails, naming the shard, if one has been in a single turn for longer than `patience`, or has
  /// taken none in that time since an earlier check woke it. It does not block.
  [[nodiscard]] virtual absl::Status check_health(Duration patience) const = 0;

  /// For one client, on any thread. A server has 16 such links at a time. The admission hook sees a
  /// host as a loopback address with port 0.
  [[nodiscard]] virtual absl::StatusOr<HostLink> host_link() = 0;

  static constexpr std::size_t kInboxCapacity = 4096;

  /// Has `job` run in the next `early_update` of the room that `start` made, without a lock. False
  /// if the inbox is full, that room has gone, or the server is stopping.
  [[nodiscard]] virtual bool post(absl::AnyInvocable<void(World&)> job) = 0;

  /// Changes the simulated link by the next tick. It fails unless the options gave one, if only
  /// `Link{}`.
  virtual absl::Status set_link(const Link& link) = 0;

  /// Takes no new clients, and stops once the last has left or `limit` has passed. Those who are
  /// refused or cut off read `text`. It does not wait, and only the first call counts.
  virtual void drain(Duration limit, std::string text = "the server is being taken down") = 0;
  /// True from `drain` or `stop` on.
  [[nodiscard]] virtual bool draining() const = 0;

  /// Asks the server to deliver the reliable messages and calls that were sent, tell its clients,
  /// let leave hooks and blocking jobs finish, and end. It does not wait.
  virtual void stop() = 0;
  [[nodiscard]] virtual bool running() const = 0;
  /// Blocks until the server has ended: OK after `stop`, unless `shutdown_timeout` ran out. A
  /// fault of the main room ends the server, and is returned, only if no other room is open.
  virtual absl::Status wait() = 0;

 protected:
  Server() = default;
};

}  // namespace tickwire
