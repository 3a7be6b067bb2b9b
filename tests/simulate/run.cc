#include "simulate/run.h"

#include <cstdio>
#include <cstring>

#include "shard/lockstep.h"
#include "task/allocations.h"
#include "world/mirror.h"

namespace tickwire::simulate {
namespace {

using namespace std::chrono_literals;

/// A little under a tick, so that a client's frames have no tick now and then.
constexpr Duration kStep = 15ms;
constexpr Duration kFaultsLast = 3500ms;
constexpr Duration kRestWithin = 40s;

std::uint64_t datagrams_of(const Player& player) {
  const ConnectionStats stats = player.client->stats().connection;
  return stats.datagrams_sent + stats.datagrams_received;
}

}  // namespace

std::uint64_t mix(std::uint64_t digest, Bytes bytes) {
  digest = mix(digest, bytes.size());
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[at], std::min<std::size_t>(8, bytes.size() - at));
    digest = mix(digest, word);
  }
  return digest;
}

std::string Fault::describe() const {
  static constexpr std::array kNames = {
      "convergence", "latest value", "whole entities",   "order",
      "calls",       "ids",          "authority",        "secrecy",
      "silence",     "bounds",       "joins and leaves", "replay"};
  const auto place = static_cast<std::size_t>(guarantee);
  return absl::StrCat(guarantee <= Guarantee::bounds ? absl::StrCat("guarantee ", place, ", ") : "",
                      kNames[place - 1], ": ", what);
}

Run::Run(std::uint64_t seed, Coverage& coverage, bool tracing)
    : random(mix(0, seed)), network(seed), coverage_(coverage), tracing_(tracing) {
  server_options.reporter =
      client_options.reporter = [this](const absl::Status& report) { take_report(report); };
}

// The worlds go first, since their tasks and hooks use the features.
Run::~Run() {
  for (Player& player : players) player.client.reset();
  shards_.reset();
}

void Run::add_action(Where where, double rate, std::function<void(const Side&)> action) {
  static constexpr std::array kFavour = {0.0, 0.3, 1.0, 1.0, 1.0, 3.0};
  actions_.push_back({where, rate * kFavour[random.below(kFavour.size())] / 60, std::move(action)});
}

void Run::act(Where where, const Side& side) {
  if (calm_ || (side.player != nullptr && side.player->away)) return;
  // From a random place, so that any action may follow any other in one frame.
  const std::size_t first = random.below(static_cast<std::uint32_t>(actions_.size()));
  const bool backwards = random.chance(0.5);
  for (std::size_t i = 0; i < actions_.size(); ++i) {
    const Action& action =
        actions_[(first + (backwards ? actions_.size() - i : i)) % actions_.size()];
    while (action.where == where && random.chance(std::min(action.chance, 0.7))) action.act(side);
  }
}

void Run::take_report(const absl::Status& report) {
  const std::string text(report.message());
  const auto expected = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  require(std::ranges::any_of(expected_reports_, expected), Guarantee::bounds,
          "the library reported: ", text);
}

void Run::fail(Fault found) {
  if (fault_) return;
  absl::StrAppend(&found.what, " (tick ", number(tick_), ")");
  fault_ = std::move(found);
}

void Run::print(const Side& side, const std::string& text) const {
  const std::string who =
      side.player == nullptr ? "server" : absl::StrCat("player ", side.player->index);
  if (!fault_) std::puts(absl::StrCat(number(tick_), " ", who, ": ", text).c_str());
}

void Run::serve(World& world) {
  server_ = &world;
  for (const std::unique_ptr<Feature>& feature : features_) feature->attach({world});
  world.on(Stage::update, [this] { act(Where::server, {*server_}); });
  world.on(Stage::post_late_update, [this] {
    for (const std::unique_ptr<Feature>& feature : features_) {
      if (!resting_) feature->observe({*server_});
    }
    tick_ = server_->tick() + 1;
  });
}

Player& Run::connect(std::string credential, const Link& link) {
  Player& player = players.emplace_back(Player{.index = players.size()});
  auto socket = network.open(*Address::parse("127.0.0.1:0"), link).value();
  player.socket = socket.get();
  ClientOptions options = client_options;
  options.credential = std::move(credential);
  player.client = Client::connect(schema, std::move(options), std::move(socket)).value();
  const Side side{*player.client, &player};
  for (const std::unique_ptr<Feature>& feature : features_) feature->attach(side);
  player.client->on(Stage::update, [this, side] { act(Where::client, side); });
  static_cast<detail::Mirror&>(player.client->core()).tap = [this, &player](auto /*lane*/,
                                                                            Bytes bytes) {
    transcript_ = mix(transcript_, bytes);
    for (const std::unique_ptr<Feature>& feature : features_) feature->overhear(player, bytes);
  };
  return player;
}

Player* Run::player_of(PeerId peer) {
  const auto found =
      std::ranges::find(players, peer, [](const Player& player) { return player.peer.id(); });
  return peer == PeerId{} || found == players.end() ? nullptr : &*found;
}

Player* Run::any_peer() {
  if (players.empty()) return nullptr;
  Player& player = players[random.below(static_cast<std::uint32_t>(players.size()))];
  return player.peer ? &player : nullptr;
}

ServerStats Run::server_stats() const { return shards_->stats(); }

void Run::step() {
  act(Where::network, {*server_});
  network.advance(kStep);
  shards_->steer();
  const std::size_t before = allocations();
  shards_->take_turns(std::exchange(stalled_shards, 0));
  server_allocations_ += allocations() - before;
  for (Player& player : players) {
    if (network.now() < player.stalled_until) continue;
    const bool had_ended = !player.client->status().ok();
    player.client->poll();
    if (had_ended || resting_) continue;
    for (const std::unique_ptr<Feature>& feature : features_)
      feature->observe({*player.client, &player});
  }
}

void Run::step_for(Duration span) {
  for (const Instant end = network.now() + span; network.now() < end && !fault_;) step();
}

void Run::await_rest() {
  for (const Instant end = network.now() + kRestWithin; !fault_; step_for(200ms)) {
    std::optional<Fault> amiss;
    for (const std::unique_ptr<Feature>& feature : features_) {
      if (!amiss) amiss = feature->unsettled();
    }
    if (!amiss) return;
    if (network.now() >= end) fail(*amiss);
  }
}

// Values may be right while the last acks, or a write that changes nothing, are on their way.
void Run::await_silence() {
  for (const Instant end = network.now() + kRestWithin; !fault_;) {
    const auto before = std::pair(transcript_, server_stats().transport.forwarded);
    // The server corrects the pace of a client's inputs after each four seconds, and the first
    // of those may have begun among the faults.
    step_for(std::ranges::any_of(players, &Player::sends_input) ? 8500ms : 900ms);
    await_rest();
    if (std::pair(transcript_, server_stats().transport.forwarded) == before) break;
    require(network.now() < end, Guarantee::silence,
            "the server keeps sending state or mail, or handing datagrams on");
  }
  resting_ = true;
  server_->audit_writes(false);
  std::vector<std::uint64_t> datagrams;
  datagrams.reserve(players.size());
  for (const Player& player : players) datagrams.push_back(datagrams_of(player));
  const std::uint64_t before = transcript_;
  server_allocations_ = 0;
  step_for(1s);
  require(transcript_ == before, Guarantee::silence, "the server broke its silence");
  require(server_allocations_ == 0, Guarantee::bounds, "ticks at rest allocated memory ",
          server_allocations_, " times");
  for (const Player& player : players) {
    // Three or four keep-alives each way, and the ack of each.
    const std::uint64_t exchanged = datagrams_of(player) - datagrams[player.index];
    // And an input for each tick, with an ack of those about four times a second.
    const std::uint64_t most = player.sends_input ? 16 + 66 + 4 : 16;
    require(exchanged <= most || !player.playing(), Guarantee::silence, "player ", player.index,
            " exchanged ", exchanged, " datagrams in a second at rest");
  }
}

void Run::shut_down() {
  for (const std::unique_ptr<Feature>& feature : features_) feature->before_shutdown();
  shards_->hub().stop(absl::OkStatus());
  const auto leaving = [](const Player& player) {
    return player.peer.id() != PeerId{} && !player.leave_ended;
  };
  for (const Instant end = network.now() + 2s;
       network.now() < end && std::ranges::any_of(players, leaving);) {
    step();
  }
  for (const std::unique_ptr<Feature>& feature : features_) feature->finish();
}

std::optional<Fault> Run::play() {
  socket_ = network.open(*Address::parse(server_options.listen)).value();
  const auto game = [this](World& world) { serve(world); };
  shards_ = std::make_unique<shard::Lockstep>(schema, server_options, game, *socket_);
  step_for(kFaultsLast);
  calm_ = true;
  for (const std::unique_ptr<Feature>& feature : features_) feature->calm();
  await_rest();
  await_silence();
  if (!fault_) shut_down();
  return fault_;
}

}  // namespace tickwire::simulate
