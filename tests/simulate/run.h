#pragma once

// One seed of the fault simulation: a server and its clients on a virtual network, and the features
// that act on them and check them.

#include <absl/strings/str_cat.h>

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "tickwire/base/random.h"
#include "tickwire/client/client.h"
#include "tickwire/io/virtual_network.h"
#include "tickwire/shard/server.h"

namespace tickwire::shard {
class Lockstep;
}  // namespace tickwire::shard

namespace tickwire::simulate {

/// The ten guarantees in their order, and then what the simulation checks beside them.
enum class Guarantee : std::uint8_t {
  convergence = 1,
  latest_value,
  whole_entities,
  order,
  calls,
  ids,
  authority,
  secrecy,
  silence,
  bounds,
  joins_and_leaves,
  replay,
};

struct Fault {
  Guarantee guarantee{};
  std::string what;

  [[nodiscard]] std::string describe() const;
};

template <typename... Words>
Fault fault(Guarantee guarantee, const Words&... words) {
  return {guarantee, absl::StrCat(words...)};
}

/// An id or a tick, for a message.
template <typename Id>
std::int64_t number(Id id) {
  return static_cast<std::int64_t>(id);
}

inline constexpr Tick kNoTick{INT32_MAX};

/// A set of players, by their index.
using Players = std::uint32_t;
inline constexpr std::size_t kMaxPlayers = 12;

/// One connection, from its first datagram until the end of the run.
struct Player {
  std::size_t index = 0;
  std::unique_ptr<Client> client;
  VirtualSocket* socket = nullptr;
  /// The server's handle, from the start of its join hook.
  Peer peer;
  /// The ticks in which its join hook ended, and in which its leave hook began.
  Tick joined = kNoTick;
  Tick left = kNoTick;
  bool leave_ended = false;
  /// Something was done that ends its connection, or may.
  bool doomed = false;
  /// Its client is in another room than the one that the features play in, or bound for it.
  bool away = false;
  /// The tick in which the game sent it there.
  Tick sent_away = kNoTick;
  /// Its inputs go on for as long as it is in the room.
  bool sends_input = false;
  /// It runs no frame before this.
  Instant stalled_until{};

  /// In the features' room, whatever its client has become since.
  [[nodiscard]] PeerId id() const { return peer.id() != PeerId{} ? peer.id() : client->peer_id(); }
  [[nodiscard]] Players bit() const { return Players{1} << index; }
  /// Both ends hold it to be in the game.
  [[nodiscard]] bool playing() const {
    return joined != kNoTick && left == kNoTick && client->is_connected() &&
           stalled_until != kNever;
  }
};

/// A world, and whose it is.
struct Side {
  World& world;
  /// Null on the server.
  Player* player = nullptr;
};

/// A part of the library that the simulation uses and checks. Its constructor declares its types
/// and adds its actions. To add one, derive from this and list it in main.cc.
class Feature {
 public:
  Feature() = default;
  Feature(const Feature&) = delete;
  Feature& operator=(const Feature&) = delete;
  virtual ~Feature() = default;

  /// Sets hooks on the server's world, and on each client's before its first frame.
  virtual void attach(const Side& /*side*/) {}
  /// On the server just before each commit, and on a client after each frame.
  virtual void observe(const Side& /*side*/) {}
  /// Sees the plain bytes of each state datagram and each piece of mail that a client takes.
  virtual void overhear(Player& /*player*/, Bytes /*bytes*/) {}
  /// No more actions will come. Whatever keeps the game from coming to rest must end now.
  virtual void calm() {}
  /// What has yet to come right. It is a failure if that lasts.
  [[nodiscard]] virtual std::optional<Fault> unsettled() { return std::nullopt; }
  virtual void before_shutdown() {}
  /// The server has shut down.
  virtual void finish() {}
};

/// How often each rare thing happened, over all seeds.
using Coverage = std::map<std::string_view, std::uint64_t>;

class Run {
 public:
  enum class Where : std::uint8_t { server, client, network };

  Run(std::uint64_t seed, Coverage& coverage, bool tracing);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  template <std::derived_from<Feature> F, typename... Arguments>
  F& add(Arguments&... arguments) {
    auto feature = std::make_unique<F>(*this, arguments...);
    F& added = *feature;
    features_.push_back(std::move(feature));
    return added;
  }

  /// Has `action` happen about so many times a second: in `update` on the server or on each client,
  /// or for the network between frames. Each seed leaves out some actions and favours others.
  void add_action(Where where, double rate, std::function<void(const Side&)> action);
  /// A report from the library fails the run unless it holds one of these.
  void expect_reports(std::string_view text) { expected_reports_.push_back(text); }

  /// Plays the faults, lets all come to rest, listens to the silence, and shuts down.
  std::optional<Fault> play();
  /// A digest of all that the clients were sent, which is the same in each replay.
  [[nodiscard]] std::uint64_t transcript() const { return transcript_; }

  Player& connect(std::string credential, const Link& link);
  /// Null for the server, and for a peer whose join hook has not begun.
  [[nodiscard]] Player* player_of(PeerId peer);
  /// Null if the one that it picks is not on the server now.
  [[nodiscard]] Player* any_peer();
  /// One of a side's entities that `fits`, or a false handle.
  template <typename T>
  [[nodiscard]] Ref<T> any(const Side& side, auto fits) {
    Ref<T> chosen;
    std::uint32_t seen = 0;
    side.world.each<T>([&](Ref<T> entity) {
      if (fits(entity) && random.below(++seen) == 0) chosen = entity;
    });
    return chosen;
  }
  [[nodiscard]] World& server() const { return *server_; }
  [[nodiscard]] ServerStats server_stats() const;
  /// The tick that the server commits next.
  [[nodiscard]] Tick tick() const { return tick_; }
  [[nodiscard]] bool is_calm() const { return calm_; }

  /// The first failure stands, and ends the run.
  void fail(Fault found);
  template <typename... Words>
  bool require(bool holds, Guarantee guarantee, const Words&... words) {
    if (!holds) fail(fault(guarantee, words...));
    return holds;
  }
  /// Counts something rare. A long run fails if a thing that is named here never happens.
  void saw(std::string_view what, std::uint64_t times = 1) { coverage_[what] += times; }
  template <typename... Words>
  void trace(const Side& side, const Words&... words) const {
    if (tracing_) print(side, absl::StrCat(words...));
  }

  Random random;
  Schema schema;
  ServerOptions server_options;
  ClientOptions client_options;
  VirtualNetwork network;
  /// The shards, as bits, that miss the next step.
  std::uint64_t stalled_shards = 0;
  /// Declared before the features, whose handles must not outlive a world.
  std::deque<Player> players;

 private:
  struct Action {
    Where where{};
    double chance = 0;
    std::function<void(const Side&)> act;
  };

  void serve(World& world);
  void act(Where where, const Side& side);
  void take_report(const absl::Status& report);
  void step();
  void step_for(Duration span);
  void await_rest();
  void await_silence();
  void shut_down();
  void print(const Side& side, const std::string& text) const;

  Coverage& coverage_;
  bool tracing_;
  std::vector<std::unique_ptr<Feature>> features_;
  std::vector<Action> actions_;
  std::vector<std::string_view> expected_reports_;
  std::unique_ptr<VirtualSocket> socket_;
  std::unique_ptr<shard::Lockstep> shards_;
  World* server_ = nullptr;
  Tick tick_{1};
  bool calm_ = false;
  /// Nothing may change any more, so the features are not asked to look.
  bool resting_ = false;
  std::size_t server_allocations_ = 0;
  std::uint64_t transcript_ = 0;
  std::optional<Fault> fault_;
};

constexpr std::uint64_t mix(std::uint64_t digest, std::uint64_t word) {
  const std::uint64_t product = (digest ^ word) * 0x9e3779b97f4a7c15U;
  return (product ^ (product >> 29U)) + 1;
}
std::uint64_t mix(std::uint64_t digest, Bytes bytes);

}  // namespace tickwire::simulate
