#include "tickwire/hosting/signals.h"

#include <semaphore.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <thread>

#include "io/threads.h"

namespace tickwire {
namespace {

constexpr std::array kDrainingSignals{SIGTERM, SIGINT};

// A handler can reach only what is global. This is never destroyed, as one may still be running.
sem_t signals_caught;
std::atomic<bool> catching_signals = false;

void catch_signal(int /*number*/) {
  const int error = errno;
  ::sem_post(&signals_caught);
  errno = error;
}

class SignalCatcher final : public DrainOnSignal {
 public:
  SignalCatcher(std::vector<Server*> servers, Duration limit) {
    [[maybe_unused]] static const int made = ::sem_init(&signals_caught, 0, 0);
    while (::sem_trywait(&signals_caught) == 0) {
    }
    thread_ = std::thread([this, all = std::move(servers), limit] { follow(all, limit); });
    struct sigaction action{};
    action.sa_handler = catch_signal;
    action.sa_flags = SA_RESTART;
    for (std::size_t i = 0; i < kDrainingSignals.size(); ++i) {
      ::sigaction(kDrainingSignals[i], &action, &earlier_[i]);
    }
  }

  ~SignalCatcher() override {
    for (std::size_t i = 0; i < kDrainingSignals.size(); ++i) {
      ::sigaction(kDrainingSignals[i], &earlier_[i], nullptr);
    }
    closed_ = true;
    ::sem_post(&signals_caught);
    thread_.join();
    catching_signals = false;
  }

 private:
  void follow(const std::vector<Server*>& servers, Duration limit) const {
    become_helper_thread("tickwire-signal");
    for (bool first = true;; first = false) {
      while (::sem_wait(&signals_caught) != 0) {
      }
      if (closed_) return;
      for (Server* const server : servers) first ? server->drain(limit) : server->stop();
    }
  }

  std::array<struct sigaction, kDrainingSignals.size()> earlier_{};
  std::atomic<bool> closed_ = false;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<DrainOnSignal>> DrainOnSignal::install(std::vector<Server*> servers,
                                                                      Duration limit) {
  if (std::ranges::count(servers, nullptr) > 0)
    return absl::InvalidArgumentError("a server is null");
  if (catching_signals.exchange(true)) {
    return absl::AlreadyExistsError(
        "the process has a DrainOnSignal: give that one all the servers");
  }
  try {
    return std::unique_ptr<DrainOnSignal>(new SignalCatcher(std::move(servers), limit));
  } catch (...) {
    catching_signals = false;
    return current_exception_status("starting the thread that waits for signals");
  }
}

}  // namespace tickwire
