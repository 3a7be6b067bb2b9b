#include "tickwire/endpoint/endpoint.h"

#include <algorithm>
#include <deque>

#include "base/mpsc_queue.h"
#include "endpoint/dialing.h"
#include "endpoint/serving.h"

namespace tickwire {
namespace {

using endpoint::Dialing;
using endpoint::Serving;

/// Gives a `Driver`, which is a loop, the calls that all endpoints have.
template <typename Face, typename Driver>
class Driven : public Face, public Driver {
 public:
  void poll() final { this->take_turn(); }
  void poll_until(Instant limit) final { this->wait_and_take_turn(limit); }
  Instant next_deadline() final { return this->prepare_wait(); }
  absl::Status run(Task<> task) final {
    return this->run_task(std::move(task), [] { return false; });
  }

  bool post(absl::AnyInvocable<void()> job) final {
    if (!inbox_.try_push(std::move(job))) return false;
    this->reactor().socket().interrupt();
    return true;
  }

  absl::Status set_link(const Link& link) final { return this->change_link(link); }
  Scheduler& scheduler() final { return this->reactor().scheduler(); }
  [[nodiscard]] const Socket& socket() const final { return this->reactor().socket(); }

 protected:
  using Driver::Driver;

  Scope& scope() final { return tasks_; }

  void take_in(Instant now) override {
    Driver::take_in(now);
    // At most one queue's worth, or a busy producer could hold up the turn for good.
    for (std::size_t left = inbox_.capacity(); left > 0; --left) {
      std::optional<absl::AnyInvocable<void()>> job = inbox_.try_pop();
      if (!job) return;
      try {
        (*job)();
      } catch (...) {
        scheduler().report(current_exception_status("a posted job"));
      }
    }
  }

 private:
  MpscQueue<absl::AnyInvocable<void()>> inbox_{Endpoint::kInboxCapacity};
  Scope tasks_{this->reactor().scheduler()};
};

class Hub final : public Driven<MessageServer, Serving> {
 public:
  Hub(Socket& socket, const ListenOptions& options) : Driven(socket, options) {}

  ~Hub() override {
    scope().cancel();
    if (!has_started()) return;
    stop_listening({CloseCode::shutting_down}, {});
    send_out(socket().now());
  }

  using Serving::start_listening;

  Task<absl::StatusOr<Channel>> accept(Duration timeout) override {
    auto ready = [this] { return !unaccepted_.empty() || stopped(); };
    const absl::Status waited = co_await endpoint::await_condition(changed_, ready, timeout);
    if (!waited.ok()) co_return waited;
    if (stopped()) co_return absl::UnavailableError("the server is shutting down");
    const Channel channel = std::move(unaccepted_.front());
    unaccepted_.pop_front();
    channel.line().awaits_accept = false;
    if (channel.close_reason()) --departed_;
    co_return channel;
  }

  absl::Status broadcast(LaneId lane, const Payload& message) override {
    return detail::broadcast(clients_, lane, message);
  }

  [[nodiscard]] std::span<const Channel> clients() const override { return clients_; }

  Task<> shut_down(std::string text, Duration drain) override {
    const CloseReason reason{CloseCode::shutting_down, std::move(text)};
    stop_listening(reason, drain);
    changed_.notify_all();
    while (!all_told()) {
      const Signal::Wait change = changed_.wait();
      co_await change;
    }
  }

  [[nodiscard]] Address address() const override { return socket().local_address(); }
  [[nodiscard]] const std::string& public_address() const override { return advertised_address(); }

  [[nodiscard]] MessageServerStats stats() const override {
    return {listener().stats(), admission_stats(), never_accepted_};
  }

 private:
  void set_handler(LaneId lane, Handlers::Handler handler) override {
    handlers_.set(lane, std::move(handler));
    new_handler_ = true;
  }

  void take_in(Instant now) override {
    listener().send_early(now, reactor().socket());
    if (std::exchange(new_handler_, false)) {
      for (const Channel& client : clients_) handlers_.drain(client, scheduler(), client);
    }
    Driven::take_in(now);
  }

  void send_out(Instant now) override {
    Serving::send_out(now);
    if (all_told()) changed_.notify_all();
  }

  [[nodiscard]] Instant due() const override {
    return new_handler_ ? reactor().scheduler().now() : Serving::due();
  }

  [[nodiscard]] std::optional<CloseReason> objection_to(Bytes /*application*/) const override {
    return std::nullopt;
  }
  Bytes welcome() override { return {}; }

  void seat(Connection& connection, Channel channel) override {
    connection.user_index = clients_.size();
    connection.user_memory = &channel.line();
    channel.line().awaits_accept = true;
    clients_.push_back(channel);
    unaccepted_.push_back(std::move(channel));
    changed_.notify_all();
  }

  [[nodiscard]] const Channel& channel_of(const Connection& connection) const override {
    return clients_[connection.user_index];
  }

  void unseat(Connection& connection) override {
    Channel& place = clients_[connection.user_index];
    if (place.line().awaits_accept) note_departure();
    std::swap(place, clients_.back());
    if (Connection* const moved = place.line().connection()) {
      moved->user_index = connection.user_index;
    }
    clients_.pop_back();
  }

  void note_departure() {
    if (++departed_ <= kMaxDepartedUnaccepted) return;
    unaccepted_.erase(std::ranges::find_if(
        unaccepted_, [](const Channel& channel) { return channel.close_reason().has_value(); }));
    --departed_;
    ++never_accepted_;
  }

  void on_readable(Connection& connection) override {
    if (connection.user_index == kUnseated) return;
    const Channel& client = channel_of(connection);
    handlers_.drain(client, scheduler(), client);
    client.line().readable.notify_all();
  }

  std::vector<Channel> clients_;
  std::deque<Channel> unaccepted_;
  /// Those of `unaccepted_` that have closed.
  std::size_t departed_ = 0;
  std::uint64_t never_accepted_ = 0;
  Handlers handlers_;
  bool new_handler_ = false;
  Signal changed_;
};

class Caller final : public Driven<MessageClient, Dialing> {
 public:
  Caller(endpoint::Route route, const ConnectOptions& options)
      : Driven(std::move(route), nullptr, options) {}

  ~Caller() override {
    scope().cancel();
    hang_up();
  }

  Task<absl::Status> connected(Duration timeout) override { return admitted(timeout); }
  [[nodiscard]] const Channel& channel() const override { return server(); }
};

absl::StatusOr<std::unique_ptr<MessageServer>> listen_on(
    absl::StatusOr<std::unique_ptr<Socket>> socket, const ListenOptions& options) {
  if (!socket.ok()) return socket.status();
  auto hub = std::make_unique<Hub>(**socket, options);
  hub->own(*std::move(socket));
  if (absl::Status status = hub->start_listening(options); !status.ok()) return status;
  return std::unique_ptr<MessageServer>(std::move(hub));
}

absl::StatusOr<std::unique_ptr<MessageClient>> connect_by(absl::StatusOr<endpoint::Route> route,
                                                          const ConnectOptions& options) {
  if (!route.ok()) return route.status();
  auto caller = std::make_unique<Caller>(*std::move(route), options);
  if (absl::Status status = caller->start_dialing(); !status.ok()) return status;
  return std::unique_ptr<MessageClient>(std::move(caller));
}

}  // namespace

absl::StatusOr<std::unique_ptr<MessageServer>> MessageServer::listen(const ListenOptions& options) {
  return listen_on(endpoint::open_listening_socket(options), options);
}

absl::StatusOr<std::unique_ptr<MessageServer>> MessageServer::listen(
    const ListenOptions& options, std::unique_ptr<Socket> socket) {
  if (absl::Status status = endpoint::check_given_socket(socket.get(), options.key); !status.ok()) {
    return status;
  }
  return listen_on(endpoint::with_link(std::move(socket), options.link, options.link_seed),
                   options);
}

absl::StatusOr<std::unique_ptr<MessageClient>> MessageClient::connect(
    const ConnectOptions& options) {
  return connect_by(endpoint::Route::plan(options), options);
}

absl::StatusOr<std::unique_ptr<MessageClient>> MessageClient::connect(
    const ConnectOptions& options, std::unique_ptr<Socket> socket) {
  return connect_by(endpoint::Route::plan(options, std::move(socket)), options);
}

}  // namespace tickwire
