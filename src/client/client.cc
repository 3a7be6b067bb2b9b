#include "tickwire/client/client.h"

#include <absl/strings/str_cat.h>

#include "endpoint/dialing.h"
#include "tickwire/frame/tick_clock.h"
#include "world/greeting.h"
#include "world/mirror.h"
#include "world/undeclared.h"

namespace tickwire {
namespace {

using detail::Mirror;
using detail::ServerGreeting;
using replication::MailLane;

CloseReason undecodable_greeting() {
  return {CloseCode::protocol_error, "the server's welcome cannot be decoded"};
}

class ConnectedClient final : public Client, private endpoint::Dialing {
 public:
  ConnectedClient(std::unique_ptr<Mirror> mirror, endpoint::Route route, ClientOptions options)
      : Client(std::move(mirror)),
        Dialing(std::move(route), &scheduler(), std::move(options)),
        mirror_(static_cast<Mirror&>(core())),
        clock_(scheduler().now(), 60) {
    mirror_.describe_link = [this](NetworkTiming& timing) {
      timing.round_trip = server().stats().round_trip;
      const double left = to_seconds(clock_.next_due() - scheduler().now());
      timing.phase = std::clamp(1 - (left / to_seconds(clock_.period() - slew_)), 0.0, 1.0);
    };
    on(Stage::early_update, [this] {
      handlers_.drain(server(), scheduler());
      if (mirror_.on_bulletin && std::exchange(bulletin_waits_, false)) {
        mirror_.on_bulletin(bulletin_.bytes);
      }
      if (next_room_ != nullptr) change_room();
    });
  }

  ConnectedClient(const ConnectedClient&) = delete;
  ConnectedClient& operator=(const ConnectedClient&) = delete;

  ~ConnectedClient() override {
    wind_down();
    hang_up();
  }

  using Dialing::start_dialing;

  void poll() override {
    mirror_.prefetch_frame();
    take_turn();
  }

  void poll_until(Instant limit) override { wait_and_take_turn(limit); }

  Instant next_deadline() override { return prepare_wait(); }

  [[nodiscard]] std::optional<NativeHandle> descriptor() const override {
    return reactor().socket().descriptor();
  }

  absl::Status run(Task<> task) override {
    const absl::Status outcome = run_task(std::move(task), [this] { return !mirror_.ended.ok(); });
    return outcome.ok() ? status() : outcome;
  }

  Task<absl::Status> connected() override { return admitted(kForever); }

  [[nodiscard]] const Channel& channel() const override { return server(); }
  absl::Status set_link(const Link& link) override { return change_link(link); }

  [[nodiscard]] bool is_connected() const override {
    return peer_ != PeerId{} && mirror_.ended.ok();
  }
  [[nodiscard]] absl::Status status() const override {
    return left_ ? absl::OkStatus() : mirror_.ended;
  }

  void close() override {
    left_ = left_ || mirror_.ended.ok();
    end({.text = "the client left"}, Channel::kDefaultDrain);
  }

  [[nodiscard]] const RoomEntry& room() const override { return room_; }
  void on_room(std::function<void(const RoomEntry&)> callback) override {
    on_room_.push_back(std::move(callback));
  }
  void loaded() override {
    if (std::exchange(loading_, false)) mirror_.send(MailLane::parcels, {}).IgnoreError();
  }

  [[nodiscard]] PeerId peer_id() const override { return peer_; }
  [[nodiscard]] Tick server_tick() const override { return mirror_.receiver.tick(); }
  [[nodiscard]] bool thinned() const override { return mirror_.receiver.thinned(); }

  [[nodiscard]] ClientStats stats() const override {
    return {.entities = mirror_.by_id.size(),
            .updates = mirror_.updates,
            .connection = server().stats()};
  }

 private:
  /// Each turn of the loop is one frame.
  void take_in(Instant now) override {
    Dialing::take_in(now);
    if (room_is_new_) announce_room();
    const int ticks = clock_.take_due(now);
    run_frame(ticks);
    if (ticks > 0) send_inputs(now, ticks);
  }

  [[nodiscard]] Instant due() const override { return std::min(Dialing::due(), clock_.next_due()); }

  void run_frame(int ticks) {
    if (const absl::Status fault = frames().run_frame(ticks); !fault.ok()) {
      scheduler().report(fault);
      end({.text = "a module of the client failed"});
    }
    if (mirror_.malformed)
      end({.code = CloseCode::protocol_error, .text = "the server's state cannot be decoded"});
  }

  void send_inputs(Instant now, int ticks) {
    const int steps = mirror_.inputs.take_slew(ticks);
    slew_ = steps == 0 ? Duration{} : steps * clock_.period() / detail::InputSender::kSlewSteps;
    clock_.hasten(slew_);
    const Bytes datagram = mirror_.inputs.take_datagram();
    if (!is_connected() || datagram.empty()) return;
    server().line().connection()->send_state(datagram, now, reactor().socket());
  }

  void set_handler(LaneId lane, detail::MessageHandlers<>::Handler handler) override {
    handlers_.set(lane, std::move(handler));
  }

  absl::Status set_input(const detail::ValueType& type, const std::byte* value) override {
    if (!schema().input_type() || schema().input_type()->value != &type) {
      return absl::InvalidArgumentError(detail::undeclared(type, "the input type", "input"));
    }
    const absl::Status status = mirror_.inputs.set(*schema().input_type(), value);
    return status.ok() ? mirror_.ended : status;
  }

  void end(const CloseReason& reason, Duration drain = {}) {
    server().begin_close(reason, drain);
    mirror_.end(reason.to_status());
  }

  std::optional<CloseReason> on_welcome(Bytes welcome) override {
    ServerGreeting greeting;
    if (!decode(welcome, greeting).ok() || greeting.peer == 0) return undecodable_greeting();
    enter(std::move(greeting));
    server().line().hidden_lanes = replication::kOwnLanes;
    mirror_.admit(peer_, [this](MailLane lane, Bytes message) {
      Connection& connection = *server().line().connection();
      return connection.send_or_close(detail::lane_of(lane, connection.lanes().size()), message);
    });
    return std::nullopt;
  }

  void enter(ServerGreeting greeting) {
    peer_ = PeerId{greeting.peer};
    clock_ = TickClock(scheduler().now(), greeting.tick_rate);
    frames().set_tick_period(clock_.period());
    room_ = std::move(greeting.room);
    loading_ = room_.wait_for_load;
    room_is_new_ = true;
  }

  void announce_room() {
    room_is_new_ = false;
    // A copy, since a callback may add another.
    for (const auto& callback : std::vector(on_room_)) {
      try {
        callback(room_);
      } catch (...) {
        scheduler().report(current_exception_status("a callback"));
      }
    }
  }

  /// An empty letter says that the next is a greeting from another room. All the reliable messages
  /// of the old one have come by then, so what is still on its way is stale.
  void take_greeting(Connection& connection, Bytes letter) {
    greeting_follows_ = letter.empty();
    if (greeting_follows_) return;
    connection.refuse_stragglers();
    next_room_ = std::make_unique<ServerGreeting>();
    if (!decode(letter, *next_room_).ok() || next_room_->peer == 0) end(undecodable_greeting());
  }

  void change_room() {
    const std::unique_ptr<ServerGreeting> greeting = std::move(next_room_);
    if (!mirror_.ended.ok() || mirror_.malformed) return;
    mirror_.change_room(PeerId{greeting->peer});
    enter(std::move(*greeting));
    announce_room();
  }

  // A client that closed before its welcome may still be sent things, and does not know who it is.
  void on_readable(Connection& connection) override {
    if (peer_ == PeerId{}) return;
    for (const MailLane lane : replication::kMailLanes) {
      while (connection.receive(detail::lane_of(lane, connection.lanes().size()), mail_)) {
        if (lane == MailLane::letters && (greeting_follows_ || mail_.bytes.empty())) {
          take_greeting(connection, mail_.bytes);
        } else {
          mirror_.take_mail(lane, mail_.bytes);
        }
      }
    }
    const LaneId bulletins = detail::lane_of(MailLane::bulletins, connection.lanes().size());
    while (connection.receive(bulletins, bulletin_)) bulletin_waits_ = true;
    Dialing::on_readable(connection);
  }

  bool on_state(Connection& connection, PacketNumber packet, Bytes payload) override {
    if (peer_ == PeerId{} || !mirror_.receiver.offer(packet, payload)) return false;
    connection.ack_soon();
    return true;
  }

  void on_end(const CloseReason& reason) override {
    const bool by_choice = reason.code == CloseCode::closed && !reason.by_peer;
    left_ = left_ || (by_choice && mirror_.ended.ok());
    mirror_.end(detail::explain_close(reason, schema()));
  }

  Mirror& mirror_;
  detail::MessageHandlers<> handlers_;
  TickClock clock_;
  /// How much shorter than usual the present tick is.
  Duration slew_{};
  PeerId peer_{};
  bool left_ = false;
  bool room_is_new_ = false;
  bool loading_ = false;
  bool greeting_follows_ = false;
  std::unique_ptr<ServerGreeting> next_room_;

  Message mail_;
  Message bulletin_;
  bool bulletin_waits_ = false;
  RoomEntry room_;
  std::vector<std::function<void(const RoomEntry&)>> on_room_;
};

absl::StatusOr<std::unique_ptr<Client>> connect_by(absl::StatusOr<endpoint::Route> route,
                                                   const Schema& schema, ClientOptions options) {
  if (!schema.status().ok()) return schema.status();
  if (!route.ok()) return route.status();
  if (options.room.size() > detail::kMaxRoomNameBytes) {
    return absl::InvalidArgumentError(absl::StrCat("the room's name has ", options.room.size(),
                                                   " bytes, and the limit is ",
                                                   detail::kMaxRoomNameBytes));
  }
  options.transport.application = detail::client_greeting(schema, options.room);
  auto mirror = std::make_unique<Mirror>(
      schema, Mirror::Timing{.start = route->socket->now(), .reporter = options.reporter});
  auto client =
      std::make_unique<ConnectedClient>(std::move(mirror), *std::move(route), std::move(options));
  if (absl::Status status = client->start_dialing(); !status.ok()) return status;
  return std::unique_ptr<Client>(std::move(client));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Client>> Client::connect(const Schema& schema,
                                                        ClientOptions options) {
  auto route = endpoint::Route::plan(options);
  return connect_by(std::move(route), schema, std::move(options));
}

absl::StatusOr<std::unique_ptr<Client>> Client::connect(const Schema& schema, ClientOptions options,
                                                        std::unique_ptr<Socket> socket) {
  auto route = endpoint::Route::plan(options, std::move(socket));
  return connect_by(std::move(route), schema, std::move(options));
}

}  // namespace tickwire
