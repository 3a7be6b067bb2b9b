#include "tickwire/shard/polled_server.h"

#include <absl/strings/str_cat.h>

#include <thread>

#include "shard/polled_sockets.h"
#include "shard/server_base.h"

namespace tickwire {
namespace {

class HostedServer final : public shard::ServerBase<PolledServer> {
 public:
  explicit HostedServer(std::shared_ptr<shard::Hub> shared) : ServerBase(std::move(shared)) {}
  HostedServer(const HostedServer&) = delete;
  HostedServer& operator=(const HostedServer&) = delete;

  ~HostedServer() override {
    stop();
    wait().IgnoreError();
  }

  /// With no socket given, it binds one.
  absl::Status launch(std::unique_ptr<Socket> socket, std::optional<Game> game) {
    if (absl::Status status = open(std::move(socket)); !status.ok()) return status;
    hub().polled_by = std::this_thread::get_id();
    if (game) {
      Answer<> built = hub().create_main(*std::move(game));
      take_turn([](shard::Shard& own) { own.take_letters(); });
      if (absl::Status status = built.wait({}); !status.ok()) {
        hub().end_now(status);
        return status;
      }
    }
    return absl::OkStatus();
  }

  void poll() override {
    // A room that catches up yields after each tick, and a host may poll only once a frame.
    constexpr int kMostTurns = 4;
    take_turn([](shard::Shard& own) {
      int turns = 0;
      do {
        own.poll();
      } while (++turns < kMostTurns && own.scheduler().next_deadline() <= own.scheduler().now());
    });
  }

  void tick() override {
    refuse_the_game("tick");
    if (shard_ != nullptr && !hub().stopping()) {
      if (!beat_) {
        beat_.emplace(shard_->first_phase(), hub().options.tick_rate);
        static_cast<void>(beat_->take_due(shard_->scheduler().now()));
      }
      const Instant time = beat_->next_due();
      static_cast<void>(beat_->take_due(time));
      paced_->step(time, beat_->next_due());
    }
    poll();
  }

  Instant next_deadline() override { return shard_ != nullptr ? shard_->prepare_wait() : kNever; }

  [[nodiscard]] std::optional<NativeHandle> descriptor() const override {
    return paced_->descriptor();
  }

  Room* room(std::string_view name) override {
    const std::shared_ptr<shard::Listing> listing = hub().directory.find(name);
    return shard_ != nullptr && listing != nullptr ? shard_->find_room(*listing) : nullptr;
  }

  [[nodiscard]] bool running() const override { return running_; }

  absl::Status wait() override {
    if (in_turn_) return absl::FailedPreconditionError("a server's own game cannot wait for it");
    while (shard_ != nullptr) {
      paced_->release();
      take_turn([](shard::Shard& own) { own.finished() ? void() : own.run_once(); });
    }
    return hub().cause();
  }

 private:
  absl::Status open(std::unique_ptr<Socket> socket) {
    if (socket == nullptr) {
      auto bound = bind_sockets();
      if (!bound.ok()) return bound.status();
      socket = std::move(bound->front());
    }
    if (socket->descriptor()) {
      auto watched = shard::with_one_descriptor(std::move(socket));
      if (!watched.ok()) return watched.status();
      socket = *std::move(watched);
    }
    auto paced = std::make_unique<shard::PacedSocket>(std::move(socket));
    paced_ = paced.get();
    if (absl::Status status = place_socket(0, std::move(paced)); !status.ok()) return status;
    auto opened = open_shard(0);
    if (!opened.ok()) return opened.status();
    shard_ = *std::move(opened);
    return absl::OkStatus();
  }

  void refuse_the_game(const char* call) const {
    if (in_turn_) throw UsageError(absl::StrCat("a server's own game must not call ", call));
  }

  void take_turn(absl::FunctionRef<void(shard::Shard&)> turn) {
    refuse_the_game("poll");
    if (shard_ == nullptr) return;
    if (hub().stopping()) paced_->release();
    hub().polled_by.store(std::this_thread::get_id(), std::memory_order_relaxed);
    const Instant start = std::chrono::steady_clock::now();
    in_turn_ = true;
    hub().log->keep_time(paced_->now());
    try {
      turn(*shard_);
    } catch (...) {
      hub().end_now(current_exception_status("polling the server"));
    }
    time_in_turns_ += std::chrono::steady_clock::now() - start;
    const bool finished = shard_->finished();
    note_figures(*shard_, time_in_turns_);
    if (finished) {
      shard_.reset();
      hub().log->flush();
      running_ = false;
    }
    in_turn_ = false;
  }

  shard::PacedSocket* paced_ = nullptr;
  /// Null once the server has ended.
  std::unique_ptr<shard::Shard> shard_;
  /// The main room's ticks, once the host sets the pace.
  std::optional<TickClock> beat_;
  Duration time_in_turns_{};
  bool in_turn_ = false;
  std::atomic<bool> running_ = true;
};

absl::StatusOr<std::unique_ptr<PolledServer>> start_polled(const Schema& schema,
                                                           const ServerOptions& options,
                                                           std::optional<Game> game,
                                                           std::unique_ptr<Socket> socket) {
  if (options.shards != 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        "shards is ", options.shards, ", and a polled server has 1: for more, use Server::start"));
  }
  absl::StatusOr<std::shared_ptr<shard::Hub>> hub = shard::Hub::open(schema, options);
  if (!hub.ok()) return hub.status();
  auto server = std::make_unique<HostedServer>(*std::move(hub));
  if (absl::Status status = server->launch(std::move(socket), std::move(game)); !status.ok()) {
    return status;
  }
  return std::unique_ptr<PolledServer>(std::move(server));
}

}  // namespace

absl::StatusOr<std::unique_ptr<PolledServer>> PolledServer::start(const Schema& schema,
                                                                  const ServerOptions& options,
                                                                  std::optional<Game> game) {
  return start_polled(schema, options, std::move(game), nullptr);
}

absl::StatusOr<std::unique_ptr<PolledServer>> PolledServer::start(const Schema& schema,
                                                                  const ServerOptions& options,
                                                                  std::optional<Game> game,
                                                                  std::unique_ptr<Socket> socket) {
  if (absl::Status status = endpoint::check_given_socket(socket.get(), options.key); !status.ok()) {
    return status;
  }
  return start_polled(schema, options, std::move(game), std::move(socket));
}

}  // namespace tickwire
