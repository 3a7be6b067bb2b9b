#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <vector>

#include "endpoint/serving.h"
#include "shard/gauge.h"
#include "shard/hub.h"
#include "shard/live_room.h"
#include "shard/observer.h"
#include "shard/outpost.h"
#include "shard/turns.h"

namespace tickwire::shard {

ListenOptions listen_options(const ServerOptions& options);

/// Adds one shard's totals to those of others.
void accumulate(ServerStats& sum, const ServerStats& part);

/// A base of `Shard`, so that the hub outlives the connections, which have places in it.
struct SharedHub {
  std::shared_ptr<Hub> shared_hub;
};

/// One thread's part of a server: a socket, its connections, and some rooms. It starts no thread,
/// so it also runs on a virtual network. shard.cc has its turns and rooms, and shard_guests.cc the
/// way of a client into, between and out of rooms.
class Shard : private SharedHub, public endpoint::Serving {
 public:
  /// `socket` must outlive the shard, and `options.link` is not put around it.
  static absl::StatusOr<std::unique_ptr<Shard>> open(std::shared_ptr<Hub> hub, ShardIndex index,
                                                     Socket& socket);
  /// A whole server of one shard, with its main room built. Blocking jobs run in place.
  static absl::StatusOr<std::unique_ptr<Shard>> open(const Schema& schema, ServerOptions options,
                                                     Game game, Socket& socket);
  ~Shard() override;

  /// Does what is due, without blocking.
  void poll();
  /// Sleeps until something is due or the socket is interrupted, and then polls.
  void run_once();
  /// Only takes the letters that wait, such as those that open rooms.
  void take_letters();

  /// Stops the whole server: tells every client why, and lets leave hooks and jobs end.
  void shut_down(const absl::Status& cause);
  [[nodiscard]] bool stopping() const { return farewell_.has_value(); }
  [[nodiscard]] bool finished() const { return hub().ended(); }
  [[nodiscard]] absl::Status cause() const { return hub().cause(); }

  /// The main room, which must be open and on this shard.
  [[nodiscard]] LiveRoom& room() const { return *main_room_; }
  [[nodiscard]] const ServerStats& stats();
  [[nodiscard]] std::size_t guests() const { return guests_.size(); }
  [[nodiscard]] ListenerStats transport_stats() const { return listener().stats(); }
  [[nodiscard]] Turns& parcel_turns() { return parcel_turns_; }
  [[nodiscard]] Hub& hub() const { return *shared_hub; }

  // For the hub's letters.

  absl::Status open_room(const std::shared_ptr<Listing>& listing, Game game, bool main);
  /// Stops the server once it has no clients, or after `limit`. One shard does this for all.
  void drain_within(Duration limit);
  void open_outpost(const std::shared_ptr<Listing>& listing);
  /// Null once it has ended.
  [[nodiscard]] LiveRoom* find_room(const Listing& listing) const;
  /// Null unless this shard sends for the room.
  [[nodiscard]] const Audience* find_audience(const Listing& listing) const;
  /// From now on, or with null no longer.
  void observe(std::shared_ptr<Observer> observer);

  // For its rooms and outposts.

  [[nodiscard]] ShardIndex index() const { return index_; }
  [[nodiscard]] Socket& socket() const { return reactor().socket(); }
  [[nodiscard]] Scheduler& scheduler() const { return reactor().scheduler(); }
  [[nodiscard]] ServerStats& totals() { return totals_; }
  [[nodiscard]] Observer* observer() const { return observer_.get(); }
  [[nodiscard]] Gauge& gauge() { return gauge_; }
  [[nodiscard]] bool answers_on_arrival() const {
    return hub().options.latency != Latency::at_tick;
  }

  /// Where a new room's clock starts, so that the ticks of all spread over the period.
  Instant phase_for(Duration period);
  /// The first room's, from which all others are measured.
  Instant first_phase();
  /// Sends a frame's datagrams, counts its time, and returns the present.
  Instant end_frame();
  AudienceIndex enlist(const Listing& listing, Audience& audience);
  void discharge(const Listing& listing);
  void add_errand(Errand& errand) { errands_.push_back(&errand); }
  void remove_errand(Errand& errand) { std::erase(errands_, &errand); }
  /// Takes a seated client out of its room. It moves once it has all that it was sent.
  void send_off(Connection& connection, Departure departure);
  void on_room_failed(const LiveRoom& room, const absl::Status& fault);
  /// Destroys the room at the end of the turn.
  void retire(LiveRoom& room) { retired_.push_back(&room.listing()); }

 private:
  /// What travels with a client from shard to shard.
  struct Papers {
    Booking booking;
    std::optional<Guestbook::Entry> entry;
  };

  struct Guest {
    enum class Step : std::uint8_t {
      /// It has been told of its new room, and has yet to say that it has let go of the old one.
      resetting,
      loading,
      /// Its user's leave hooks are still running in another room.
      waiting,
      seated,
      /// It has left its room, and messages for it are still on their way.
      leaving,
    };

    Channel channel;
    std::shared_ptr<Papers> papers;
    /// A new one in each room, so that nothing of an earlier stay can be taken for this one's.
    PeerId peer{};
    Step step = Step::resetting;
    Instant deadline = kNever;
    /// What the next room will know of it.
    Admission onward;
  };

  /// A seated client's `user_index`, which spares each datagram a look-up.
  struct SeatNumber {
    AudienceIndex audience;
    replication::ViewerIndex viewer;
  };
  /// The `user_index` of a guest that is not seated. `kUnseated` is the only one above it.
  static constexpr std::size_t kOffstage = kUnseated - 1;

  Shard(std::shared_ptr<Hub> hub, ShardIndex index, Socket& socket, const ListenOptions& options);

  void take_in(Instant now) override;
  void send_out(Instant now) override;
  [[nodiscard]] Instant due() const override;
  void begin_stopping();
  void close_connections(Instant now);
  void follow_drain(Instant now);
  void follow_stopping(Instant now);
  void sweep();
  void charge(detail::Sponsor sponsor);
  void note_awaited(Instant since);

  [[nodiscard]] std::optional<CloseReason> objection_to(Bytes application) const override;
  [[nodiscard]] std::string room_asked_in(Bytes application) const override;
  std::uint8_t home_of(const Admission& admission) override;
  std::optional<CloseReason> make_place_for(const Admission& admission) override;
  Bytes welcome() override;
  void seat(Connection& connection, Channel channel) override;
  void seat_traveller(Connection& connection, Channel channel, std::any luggage) override;
  [[nodiscard]] const Channel& channel_of(const Connection& connection) const override;
  void unseat(Connection& connection) override;
  bool post_parcel(std::uint8_t shard, endpoint::Parcel parcel) override;
  bool on_state(Connection& connection, PacketNumber packet, Bytes payload) override;
  void on_ack(Connection& connection, AckWindow window) override;
  void on_readable(Connection& connection) override;

  Guest& add_guest(Connection& connection, Channel channel, std::shared_ptr<Papers> papers,
                   PeerId peer);
  void go_offstage(Connection& connection, Guest& guest, Guest::Step step);
  void follow_entry(Connection& connection, Guest& guest);
  void try_to_enter(Connection& connection, Guest& guest);
  void follow_offstage(Instant now);

  ShardIndex index_;
  Turns parcel_turns_;
  std::uint64_t fingerprint_ = hub().schema.fingerprint();
  Gauge gauge_;
  std::shared_ptr<Observer> observer_;
  ServerStats totals_;
  Instant last_frame_end_{};
  std::optional<Instant> first_phase_;
  std::uint32_t phases_given_ = 0;
  bool listens_eagerly_ = false;
  /// When to look next whether the drain is over, and when it is in any case.
  Instant next_drain_check_ = kNever;
  Instant drains_by_ = kNever;
  /// What clients are told, once the shard has begun to stop.
  std::optional<CloseReason> farewell_;
  /// Until then, a stop waits for messages to reach the clients.
  Instant closes_by_ = kNever;
  Instant stops_by_ = kNever;
  /// When it ends the server though it knows of nothing that is late.
  Instant gives_up_at_ = kNever;

  absl::flat_hash_map<const Connection*, Guest> guests_;
  std::vector<Connection*> offstage_;
  /// From `make_place_for` to `seat`.
  std::shared_ptr<Papers> newcomer_;
  PeerId newcomer_peer_{};
  std::vector<std::byte> greeting_;

  Table<AudienceIndex, Audience*> audiences_;
  std::vector<AudienceIndex> free_audiences_;
  absl::flat_hash_map<const Listing*, Audience*> audience_of_;
  std::vector<Errand*> errands_;
  std::vector<std::unique_ptr<Outpost>> outposts_;
  /// In the order opened, so that a run in virtual time repeats.
  std::vector<std::unique_ptr<LiveRoom>> rooms_;
  absl::flat_hash_map<const Listing*, LiveRoom*> room_of_;
  absl::flat_hash_map<detail::Sponsor, LiveRoom*> sponsors_;
  std::uint64_t rooms_opened_ = 0;
  /// When the present sponsor's work began.
  Instant sponsored_since_{};
  std::vector<const Listing*> retired_;
  LiveRoom* main_room_ = nullptr;
};

}  // namespace tickwire::shard
