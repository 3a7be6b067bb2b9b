#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "base/token_bucket.h"
#include "transport/acks.h"
#include "transport/congestion.h"
#include "transport/connection.h"
#include "transport/crypto.h"
#include "transport/keys.h"
#include "transport/multiplexer.h"
#include "transport/noise.h"
#include "transport/timers.h"

namespace tickwire::transport {

class Session;  // NOLINT(cppcoreguidelines-virtual-class-destructor): it is final.

enum class Side : std::uint8_t { client, server };

/// What a listener or a dialer shares with its sessions, and the steps that it does for them.
class Host {
 public:
  Host(Side own_side, const ConnectionOptions& settings, const SecretSeed& seed,
       ConnectionEvents& handler)
      : side(own_side), options(settings), events(handler), random(seed.bytes) {}

  /// The hello or the welcome has arrived.
  virtual void on_login(Session& session, Bytes message) = 0;
  /// The session is over for the application, though it may still be telling its peer.
  virtual void on_ended(Session& session, const CloseReason& reason) = 0;

  /// A session is being given a message.
  virtual void on_sending(Slot /*slot*/) {}

  /// Call it for each datagram that is read.
  void note_read(Instant now) {
    // Reads that follow each other closely belong to one turn.
    if (now - read_at < std::chrono::milliseconds(1)) return;
    unread_for = now - std::exchange(read_at, now);
  }

  const Side side;
  const ConnectionOptions options;
  ConnectionEvents& events;
  SecureRandom random;
  /// A server's. A client asks its one session.
  Timers timers;
  SlotSet hurried;
  std::size_t lanes = 0;
  MessageStore store;
  Duration login_timeout{};
  std::size_t max_total_queued = SIZE_MAX;
  std::size_t max_total_unread = SIZE_MAX;
  std::size_t sessions = 0;
  /// Totals over all sessions. A datagram's contents count as `control` until more is known.
  SentBytes sent;
  std::uint64_t datagrams_rejected = 0;
  std::uint64_t datagrams_rate_limited = 0;
  std::uint64_t messages_dropped = 0;
  /// When this turn began to read, and the longest that its datagrams can have waited for that.
  Instant read_at{};
  Duration unread_for{};
  /// For each session.
  Rate datagram_rate;
  /// Where a message may go from inside `send`, if anywhere.
  struct {
    DatagramSink* sink = nullptr;
    Instant now;
  } early;

 protected:
  ~Host() = default;
};

/// The one implementation of `Connection`, for both sides. session.cc has its life cycle and
/// timers, and the files named after it have the rest.
class Session final : public Connection {
 public:
  Session(Host& host, Slot slot, const Path& path);
  ~Session();

  /// Ends the handshake. A server stays mute until the client has shown that it has the keys too.
  void start(Suite suite, const TrafficKeys& keys, ConnectionId id, Instant now);
  void send_login(Bytes message);
  /// `lanes` must outlive the session.
  void open(std::span<const Lane> lanes, LaneLimits upstream);
  /// Handles a datagram of kind `state` or `frames`.
  void on_datagram(const Path& from, Bytes datagram, Instant now, DatagramSink& sink);
  /// Does what is due, and sets the next deadline after `now`.
  void service(Instant now, DatagramSink& sink);

  /// Between these two, the session touches no host and may change threads.
  void leave_host();
  /// The client is told to use `id` from now on.
  void join_host(Host& host, Slot slot, ConnectionId id, std::span<const Lane> lanes);
  /// The ids that the client's datagrams may carry. Some may be the same.
  [[nodiscard]] std::array<ConnectionId, 3> ids_in_use() const;

  [[nodiscard]] Slot slot() const { return slot_; }
  [[nodiscard]] bool is_keying() const { return stage_ == Stage::keying; }
  [[nodiscard]] bool is_done() const { return stage_ == Stage::done; }
  /// When `service` is next needed.
  [[nodiscard]] Instant wake_at() const { return hurried_ ? kAtOnce : wake_at_; }
  /// Takes the session out of its host's timers.
  void stop_waking();

  void prefetch_for_sending() const;
  void prefetch_for_receiving() const;
  void prefetch_for_service() const;
  /// These two follow pointers, so they come a little after `prefetch_for_receiving` or
  /// `prefetch_for_service`.
  void prefetch_inbound_lane() const;
  void prefetch_outbound_lane() const;

  PacketNumber send_state(Bytes payload, Instant now, DatagramSink& sink,
                          Piggyback piggyback) override;
  [[nodiscard]] std::size_t state_budget() const override;
  void ack_soon() override;
  absl::Status send(LaneId lane, Bytes message) override;
  absl::Status send_or_close(LaneId lane, Bytes message) override;
  [[nodiscard]] bool can_send(LaneId lane, std::size_t size) const override;
  bool receive(Message& message) override;
  bool receive(LaneId lane, Message& message) override;
  void flush(Instant now, DatagramSink& sink) override;
  void refuse_stragglers() override { seen_.merge({seen_.window().newest, ~std::uint64_t{0}}); }
  void close(CloseReason reason, Duration drain) override;
  [[nodiscard]] ConnectionPhase phase() const override;
  [[nodiscard]] const Path& path() const override { return path_; }
  [[nodiscard]] std::span<const Lane> lanes() const override { return lanes_; }
  [[nodiscard]] ConnectionStats stats() const override;

 private:
  friend struct PacketSkip;

  enum class Stage : std::uint8_t {
    /// The other end is not known to have the keys.
    keying,
    login,
    open,
    /// Closed here, and waiting for queued messages to arrive.
    draining,
    /// Repeating the reason until the peer answers.
    farewell,
    done,
  };
  enum class Silence : std::uint8_t { none, probing, suspended };
  /// How soon a packet wants its ack.
  enum class Urgency : std::uint8_t { never, lazily, promptly };

  /// What one packet's frames came to.
  struct Arrival {
    std::uint64_t packet = 0;
    Urgency urgency = Urgency::never;
    bool ack = true;
    bool held_ack = false;
    bool touched_lanes = false;
    bool readable = false;
  };
  /// A new address that has been challenged.
  struct Candidate {
    Path path;
    std::uint64_t token = 0;
    Instant challenged_at;
  };

  /// The steps from `id_` to the id that the present host gave.
  struct Reissue {
    ConnectionId wanted{};
    ConnectionId offered{};
    Instant offer_at;
    std::optional<ConnectionId> previous;
    /// On a client, where `id_` came from.
    std::uint64_t taken_from_packet = 0;
  };

  void wake_by(Instant deadline);
  void set_hurried(bool hurried);
  void set_timer(Instant deadline, Instant now);
  void queue(LaneId lane, Bytes message);
  void wake_for_lane(std::size_t channel);
  void reschedule(Instant now);
  [[nodiscard]] Instant next_deadline();
  [[nodiscard]] Duration keep_alive() const;
  [[nodiscard]] Instant keep_alive_at() const;
  void watch_silence(Instant now, DatagramSink& sink);
  void advance_close(Instant now, DatagramSink& sink);
  void fail(const char* fault);
  [[nodiscard]] absl::Status check_message(LaneId lane, std::size_t size) const;
  [[nodiscard]] std::size_t limit_of(LaneId lane) const;
  [[nodiscard]] bool within_totals(std::size_t size) const;
  [[nodiscard]] std::optional<LaneId> writable_again() const;

  [[nodiscard]] std::size_t bytes_before_keys() const;
  [[nodiscard]] std::size_t header_size() const;
  [[nodiscard]] Writer body_of(MutableBytes datagram, std::size_t keep_free = 0) const;
  std::uint64_t seal(Kind kind, Bytes plain, MutableBytes datagram, const Path& to, Instant now,
                     DatagramSink& sink);
  PacketNumber send_state_with_frames(Bytes payload, Instant now, DatagramSink& sink);
  void add_ack(Writer& body, Instant now);
  void add_messages(Writer& body, std::size_t overhead, std::size_t window, Instant now);
  bool send_early(std::size_t channel, Bytes message, Instant now, DatagramSink& sink);
  /// Returns false if the session is in no state to send.
  bool send_due(Instant now, DatagramSink& sink);
  void send_ack(bool ping, Instant now, DatagramSink& sink);
  void send_messages(bool probe, Instant now, DatagramSink& sink);
  void send_token(FrameType type, std::uint64_t token, const Path& to, Instant now,
                  DatagramSink& sink);
  void send_close(Instant now, DatagramSink& sink);

  void on_contact(Instant now);
  void challenge(const Path& from, Instant now, DatagramSink& sink);
  bool read_frame(Reader& in, Arrival& arrival, Instant now, DatagramSink& sink);
  bool on_control_frame(FrameType type, Reader& in, Arrival& arrival, Instant now,
                        DatagramSink& sink);
  bool on_ack_frame(const Ack& ack, Arrival& arrival, Instant now);
  bool on_fragment(std::size_t lane, const Fragment& fragment, Arrival& arrival);
  void on_state(Bytes payload, Arrival& arrival);
  void on_answer(std::uint64_t token);
  void on_close_frame(CloseCode code, Bytes text, Instant now, DatagramSink& sink);
  void owe_ack(const Arrival& arrival, Instant now, DatagramSink& sink);

  void offer_wanted_id();
  void send_offer(Instant now, DatagramSink& sink);
  void on_id_used(ConnectionId id);
  void on_new_id(ConnectionId id, std::uint64_t packet);

  // What a state datagram touches comes first, up to the hot part of `congestion_`.
  Host* host_;
  const Aead* aead_ = nullptr;
  Path path_;
  Stage stage_ = Stage::keying;
  Silence silence_ = Silence::none;
  const Side side_;
  /// False promises that `multiplexer_` has nothing to do, so that its memory can stay cold.
  bool lanes_busy_ = false;
  /// Packets that arrived since the last ack left, and those of them that want one promptly.
  std::uint8_t unacked_ = 0;
  std::uint8_t unacked_prompt_ = 0;
  /// Where the last message came, and the next is likely to. The login lane stands for none.
  std::uint8_t last_inbound_lane_ = kLoginLane;
  std::uint8_t last_outbound_lane_ = kLoginLane;
  bool offering_id_ = false;
  /// There is work for the next `poll`, whatever `wake_at_` says.
  bool hurried_ = false;
  Slot slot_;
  /// What the client is known to use.
  ConnectionId id_{};
  /// The deadline that the host's timers hold. It may be early, but never late.
  Instant wake_at_ = kNever;
  Instant last_sent_at_{};
  Instant last_heard_at_{};
  /// From when the ack rides on a state datagram, and when it leaves alone.
  Instant ack_rides_at_ = kNever;
  Instant ack_due_at_ = kNever;
  Instant newest_taken_at_{};
  PacketWindow seen_;
  PacketWindow taken_;
  TokenBucket datagram_limit_;
  std::uint64_t datagrams_received_ = 0;
  std::uint64_t bytes_received_ = 0;
  Congestion congestion_;

  Multiplexer multiplexer_;
  std::span<const Lane> lanes_;
  Instant sent_early_at_ = Instant::min();
  Instant gathers_until_ = Instant::min();

  ExpandedKey send_key_;
  ExpandedKey receive_key_;

  bool logged_in_ = false;
  /// When the present stage ends, or in `farewell` when the reason is next repeated.
  Instant stage_ends_at_ = kNever;
  Instant next_probe_at_{};
  std::optional<Candidate> candidate_;
  Reissue reissue_;
  CloseReason reason_;
  /// The shortest that any `close` has allowed, and the earliest end.
  Duration drain_{};
  Instant drain_ends_at_ = kNever;
  int farewells_ = 0;
  /// The counters that are seldom raised. `stats` fills in the rest.
  ConnectionStats rare_;
};

}  // namespace tickwire::transport
