#include "tickwire/shard/server.h"

#include <absl/strings/str_cat.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "io/threads.h"
#include "shard/server_base.h"

namespace tickwire {
namespace {

using shard::Hub;
using shard::Shard;

class ThreadedServer final : public shard::ServerBase<Server> {
 public:
  ThreadedServer(std::shared_ptr<Hub> shared, bool pinned)
      : ServerBase(std::move(shared)),
        pin_(pinned ? hub().options.pin : PinOptions{.enabled = false}),
        threads_(hub().stations.size()) {}
  ThreadedServer(const ThreadedServer&) = delete;
  ThreadedServer& operator=(const ThreadedServer&) = delete;

  ~ThreadedServer() override {
    stop();
    for (std::thread& each : threads_) {
      if (each.joinable()) each.join();
    }
  }

  // One after another: the first opens all the sockets, and finds any fault in the options.
  absl::Status launch() {
    for (std::size_t index = 0; index < threads_.size(); ++index) {
      std::unique_lock lock(mutex_);
      try {
        threads_[index] = std::thread([this, index] { live(index); });
      } catch (...) {
        hub().end_now(current_exception_status("starting a shard's thread"));
        return hub().cause();
      }
      ++alive_;
      changed_.wait(lock, [&] { return listening_ > index || alive_ <= index; });
      if (listening_ <= index) return hub().cause();
    }
    {
      const std::scoped_lock lock(mutex_);
      launched_ = true;
    }
    changed_.notify_all();
    return absl::OkStatus();
  }

  /// Lets the threads of a server that could not start end.
  void abandon() {
    hub().end_now(absl::OkStatus());
    const std::scoped_lock lock(mutex_);
    changed_.notify_all();
  }

  [[nodiscard]] bool running() const override {
    const std::scoped_lock lock(mutex_);
    return alive_ > 0;
  }

  absl::Status wait() override {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return alive_ == 0; });
    return hub().cause();
  }

 private:
  void live(std::size_t index) {
    absl::Status fault;
    try {
      fault = serve(index);
    } catch (...) {
      fault = current_exception_status("a shard's thread");
    }
    hub().end_now(fault);
    // A ring is best closed by the thread that used it.
    seat(index).socket.reset();
    hub().log->flush();
    const std::scoped_lock lock(mutex_);
    --alive_;
    changed_.notify_all();
  }

  absl::Status serve(std::size_t index) {
    name_this_thread(absl::StrCat("tickwire-", index));
    // Pinned first, so that the ring and the rooms' memory are made on the CPU that uses them.
    const absl::StatusOr<CpuClaim> claim = CpuClaim::pin_this_thread(pin_);
    if (!claim.ok()) return claim.status();
    seat(index).cpu = claim->cpu();
    if (index == 0) {
      if (absl::Status status = open_sockets(); !status.ok()) return status;
    }
    const auto opened = open_shard(index);
    if (!opened.ok()) return opened.status();
    Shard& shard = **opened;
    await_launch();

    // Letters may have come before there was a bell to ring.
    for (shard.poll(); !shard.finished(); shard.run_once()) note_figures(shard, thread_cpu_time());
    note_figures(shard, thread_cpu_time());
    return absl::OkStatus();
  }

  void await_launch() {
    std::unique_lock lock(mutex_);
    ++listening_;
    changed_.notify_all();
    changed_.wait(lock, [&] { return launched_ || hub().ended(); });
  }

  absl::Status open_sockets() {
    auto sockets = bind_sockets();
    absl::Status status = sockets.status();
    for (std::size_t index = 0; status.ok() && index < threads_.size(); ++index) {
      status = place_socket(index, std::move((*sockets)[index]));
    }
    return status;
  }

  const PinOptions pin_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t alive_ = 0;
  std::size_t listening_ = 0;
  bool launched_ = false;
  std::vector<std::thread> threads_;
};

absl::StatusOr<std::unique_ptr<Server>> start_with(const Schema& schema, ServerOptions options,
                                                   std::optional<Game> game) {
  int usable = usable_cpu_count();
  if (options.pin.enabled && !options.pin.cpus.empty()) {
    usable = std::min(usable, static_cast<int>(options.pin.cpus.size()));
  }
  if (options.shards == 0) options.shards = std::min<int>(usable, kAnyShard);
  const bool pinned = options.shards <= usable;
  const absl::StatusOr<std::shared_ptr<Hub>> hub = Hub::open(schema, std::move(options));
  if (!hub.ok()) return hub.status();

  (*hub)->log->leave_the_tick();
  // Listed before any socket is open, so that the earliest client finds it.
  std::optional<Answer<>> built;
  if (game) built.emplace((*hub)->create_main(*std::move(game)));
  if (built && built->ready()) return built->wait();
  auto server = std::make_unique<ThreadedServer>(*hub, pinned);
  absl::Status status = server->launch();
  if (status.ok() && built) status = built->wait();
  if (status.ok()) return std::unique_ptr<Server>(std::move(server));
  server->abandon();
  return status;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::start(const Schema& schema,
                                                      const ServerOptions& options, Game game) {
  return start_with(schema, options, std::move(game));
}

absl::StatusOr<std::unique_ptr<Server>> Server::start(const Schema& schema,
                                                      const ServerOptions& options) {
  return start_with(schema, options, std::nullopt);
}

}  // namespace tickwire
