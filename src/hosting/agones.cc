#include "tickwire/hosting/agones.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <httplib.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "hosting/watch_stream.h"
#include "io/threads.h"

namespace tickwire {
namespace {

constexpr const char* kPortVariable = "AGONES_SDK_HTTP_PORT";
constexpr const char* kJsonType = "application/json";
constexpr std::chrono::seconds kRequestTimeout(2);
constexpr Duration kFirstRetry = std::chrono::milliseconds(20);
constexpr Duration kLastTries = std::chrono::seconds(2);

/// A state that can be asked for, and the path that asks for it.
enum class Wish : std::uint8_t { none, ready, allocate, shutdown };
constexpr std::array kWishPaths{"", "/ready", "/allocate", "/shutdown"};

Instant steady_now() { return std::chrono::steady_clock::now(); }

void become_sidecar_client(std::string_view name) {
  become_helper_thread(name);
  mute_failed_writes();
}

class SidecarLink final : public Agones {
 public:
  SidecarLink(Server& server, AgonesOptions options)
      : server_(server),
        options_(std::move(options)),
        requests_("127.0.0.1", *options_.port),
        watching_("127.0.0.1", *options_.port),
        counters_{{{options_.rooms_counter}, {options_.players_counter}}},
        wish_(options_.ready_at_start ? Wish::ready : Wish::none) {
    for (httplib::Client* const client : {&requests_, &watching_}) {
      client->set_connection_timeout(kRequestTimeout);
      client->set_write_timeout(kRequestTimeout);
      client->set_tcp_nodelay(true);
    }
    requests_.set_read_timeout(kRequestTimeout);
    watching_.set_read_timeout(std::chrono::hours(1));
  }

  ~SidecarLink() override {
    {
      const std::scoped_lock lock(mutex_);
      gives_up_at_ = steady_now() + kLastTries;
    }
    shutdown();
    if (speaker_.joinable()) speaker_.join();
    if (!watcher_.joinable()) return;
    // This ends only a request that is under way, and the next may be just about to begin.
    for (; !watcher_done_; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
      watching_.stop();
    }
    watcher_.join();
  }

  void launch() {
    speaker_ = std::thread([this] { speak(); });
    watcher_ = std::thread([this] { watch(); });
  }

  void ready() override { ask_for(Wish::ready); }
  void allocate() override { ask_for(Wish::allocate); }
  void shutdown() override { ask_for(Wish::shutdown); }

  [[nodiscard]] std::optional<GameServer> game_server() const override {
    const std::scoped_lock lock(mutex_);
    return record_;
  }

 private:
  struct Counter {
    std::string name;
    std::optional<std::int64_t> sent;
    bool refused = false;
  };

  void ask_for(Wish wish) {
    const std::scoped_lock lock(mutex_);
    if (wish_ != Wish::shutdown) {
      wish_ = wish;
      ++wishes_;
    }
    changed_.notify_all();
  }

  void speak() {
    become_sidecar_client("tickwire-agones");
    std::uint64_t granted = 0;
    Instant next_beat = steady_now();
    for (Duration retry = kFirstRetry;;) {
      if (!server_.running()) shutdown();
      std::unique_lock lock(mutex_);
      const Wish wish = wish_;
      const std::uint64_t number = wishes_;
      const Instant gives_up_at = gives_up_at_;
      lock.unlock();

      if (number != granted && grant(wish)) {
        granted = number;
        failing_.clear();
      }
      if (gives_up_at != kNever && wish == Wish::shutdown) {
        if (number == granted || steady_now() >= gives_up_at) return;
      } else if (steady_now() >= next_beat) {
        next_beat = steady_now() + options_.period;
        beat();
      }
      retry = number == granted ? kFirstRetry : std::min(2 * retry, options_.period);
      const Instant next_try = std::min(steady_now() + retry, gives_up_at);
      lock.lock();
      changed_.wait_until(lock, number == granted ? next_beat : next_try,
                          [&] { return wishes_ != number || gives_up_at_ != gives_up_at; });
    }
  }

  bool grant(Wish wish) {
    if (wish == Wish::none || (wish == Wish::ready && server_.draining())) return true;
    return post(kWishPaths[static_cast<std::size_t>(wish)]);
  }

  void beat() {
    const absl::Status health = server_.check_health(options_.stuck_after);
    if (health.ok() && !post("/health")) return;
    if (std::exchange(healthy_, health.ok()) && !health.ok()) {
      report(absl::InternalError(absl::StrCat("health reports stop: ", health.message())));
    }
    const ServerStats stats = server_.stats();
    update(counters_[0], static_cast<std::int64_t>(stats.rooms));
    update(counters_[1], static_cast<std::int64_t>(stats.clients));
  }

  void update(Counter& counter, std::int64_t count) {
    if (counter.name.empty()) return;
    {
      // The sidecar refuses a count above the capacity, and would then show the server as not full.
      const std::scoped_lock lock(mutex_);
      if (record_ && record_->counters.contains(counter.name)) {
        count = std::min(count, record_->counters.at(counter.name).capacity);
      }
    }
    if (counter.sent == count) return;
    const std::string path = "/v1beta1/counters/" + counter.name;
    const httplib::Result result =
        requests_.Patch(path, absl::StrCat(R"({"count":")", count, R"("})"), kJsonType);
    if (!result) return;
    if (result->status < 500) counter.sent = count;
    if (result->status == 200 || std::exchange(counter.refused, true)) return;
    report(absl::FailedPreconditionError(
        absl::StrCat("the sidecar refused the counter ", quote(counter.name),
                     ": declare it in the Fleet, or set its name to empty; ", describe(result))));
  }

  /// Reports only the first of a run of failures.
  bool post(const char* path) {
    const httplib::Result result = requests_.Post(path, "{}", kJsonType);
    const bool done = result && result->status == 200;
    if (done) {
      if (failing_ == path) failing_.clear();
    } else if (failing_.empty()) {
      failing_ = path;
      report(absl::UnavailableError(absl::StrCat("the sidecar on port ", *options_.port,
                                                 " did not take ", path,
                                                 ", which will be repeated; ", describe(result))));
    }
    return done;
  }

  static std::string describe(const httplib::Result& result) {
    if (!result) return "there was no answer";
    return absl::StrCat("it answered ", result->status, " ", quote(result->body));
  }

  void watch() {
    become_sidecar_client("tickwire-watch");
    bool reported = false;
    for (Duration retry = kFirstRetry;; retry = std::min(2 * retry, options_.period)) {
      hosting::WatchStream stream;
      absl::Status fault;
      const auto on_record = [&](const GameServer& record) {
        reported = false;
        announce(record);
      };
      watching_.Get("/watch/gameserver", [&](const char* bytes, std::size_t size) {
        fault = stream.take({bytes, size}, on_record);
        return fault.ok();
      });
      if (!fault.ok() && !std::exchange(reported, true)) {
        report(absl::UnavailableError(absl::StrCat("the watch starts again: ", fault.message())));
      }
      std::unique_lock lock(mutex_);
      if (changed_.wait_for(lock, retry, [&] { return gives_up_at_ != kNever; })) break;
    }
    watcher_done_ = true;
  }

  void announce(const GameServer& record) {
    {
      const std::scoped_lock lock(mutex_);
      record_ = record;
    }
    try {
      if (options_.on_change) options_.on_change(server_, record);
    } catch (...) {
      report(current_exception_status("on_change"));
    }
  }

  void report(const absl::Status& fault) {
    const std::scoped_lock lock(reporting_);
    report_safely(options_.reporter, {fault.code(), absl::StrCat("Agones: ", fault.message())});
  }

  Server& server_;
  const AgonesOptions options_;
  httplib::Client requests_;
  httplib::Client watching_;

  // The speaker's.
  std::array<Counter, 2> counters_;
  std::string failing_;
  bool healthy_ = true;

  std::mutex reporting_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Wish wish_;
  /// Counts the calls, so that the same state can be asked for twice.
  std::uint64_t wishes_ = 1;
  /// Set by the destructor.
  Instant gives_up_at_ = kNever;
  std::optional<GameServer> record_;

  std::atomic<bool> watcher_done_ = false;
  std::thread speaker_;
  std::thread watcher_;
};

absl::Status complete(AgonesOptions& options) {
  if (!options.port) {
    if (!Agones::detected()) {
      return absl::FailedPreconditionError(
          absl::StrCat(kPortVariable, " is not set: run under Agones, or give the sidecar's port"));
    }
    const char* const text = std::getenv(kPortVariable);
    int port = 0;
    if (!absl::SimpleAtoi(text, &port) || port < 1 || port > UINT16_MAX) {
      return absl::InvalidArgumentError(
          absl::StrCat(kPortVariable, " is ", quote(text), ", which is no port"));
    }
    options.port = static_cast<std::uint16_t>(port);
  }
  if (options.period < std::chrono::milliseconds(1) || options.period > std::chrono::hours(1)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the period of health reports is ", to_seconds(options.period), " s: give 1 ms to 1 hour"));
  }
  const auto fits_a_path = [](char c) {
    return absl::ascii_isalnum(static_cast<unsigned char>(c)) || c == '-' || c == '_' || c == '.';
  };
  for (const std::string& name : {options.rooms_counter, options.players_counter}) {
    if (std::ranges::all_of(name, fits_a_path) && !name.starts_with('.')) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "a counter is called ", quote(name), ": use letters and digits, and - _ . between them"));
  }
  if (!options.reporter) options.reporter = report_to_stderr;
  return absl::OkStatus();
}

}  // namespace

bool Agones::detected() {
  const char* const text = std::getenv(kPortVariable);
  return text != nullptr && *text != '\0';
}

absl::StatusOr<std::unique_ptr<Agones>> Agones::start(Server& server, AgonesOptions options) {
  if (absl::Status status = complete(options); !status.ok()) return status;
  auto link = std::make_unique<SidecarLink>(server, std::move(options));
  try {
    link->launch();
  } catch (...) {
    return current_exception_status("starting the threads for Agones");
  }
  return std::unique_ptr<Agones>(std::move(link));
}

}  // namespace tickwire
