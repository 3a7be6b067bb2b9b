#pragma once

#include "replication/sender.h"
#include "shard/gallery.h"
#include "shard/turns.h"
#include "tickwire/endpoint/channel.h"

namespace tickwire::shard {

class Observer;
class Shard;
enum class AudienceIndex : std::uint32_t {};

/// The clients of one room whose connections are on this shard, and the sender that serves them.
class Audience : private replication::Outlet {
 public:
  using ViewerIndex = replication::ViewerIndex;
  using Stay = std::unique_ptr<Guestbook::Stay>;

  ~Audience() override;

  [[nodiscard]] AudienceIndex index() const { return index_; }
  [[nodiscard]] bool closed() const { return closed_; }
  [[nodiscard]] std::size_t clients() const { return clients_; }

  ViewerIndex join(Connection& connection, PeerId peer, const Channel& channel, Stay stay);
  void leave(ViewerIndex viewer, const CloseReason& reason);
  /// Returns whether to ack it.
  bool take_input(ViewerIndex viewer, PacketNumber packet, Bytes payload);
  void take_ack(ViewerIndex viewer, AckWindow acks);
  /// Has the game read the client's messages in its next `early_update`, or now if it can.
  void take_messages(ViewerIndex viewer);

  /// Empty unless that client is among these. See `Sender::outlook_of`.
  [[nodiscard]] std::optional<replication::Outlook> outlook_of(PeerId peer, std::size_t most) const;

 protected:
  /// While the uplink holds this much, clients' inputs and messages wait at their own end.
  static constexpr std::size_t kMaxUplinkBytes = std::size_t{4} << 20U;

  /// It is sender number `share` of the room's.
  Audience(Shard& shard, const Listing& listing, std::size_t share, replication::Uplink& uplink);

  void send_state(const replication::Batch& batch);
  void close_all(const CloseReason& reason);
  /// Reads on where a full uplink made `take_messages` stop.
  void resume_reading();

  [[nodiscard]] Shard& shard() const { return shard_; }
  [[nodiscard]] virtual bool backed_up() const;

  // Each comes before its event goes into the uplink.
  virtual void on_join(ViewerIndex viewer, Connection& connection, const Channel& channel,
                       Stay stay) = 0;
  virtual void on_leave(ViewerIndex viewer, const CloseReason& reason) = 0;
  /// True if the game needs no event.
  virtual bool on_messages(ViewerIndex viewer, PeerId peer) = 0;

 private:
  struct Seat {
    Connection* connection = nullptr;
    PeerId peer{};
    /// No older input than this is passed on.
    PacketNumber next_input{};
    std::shared_ptr<Turns::Place> turn;
  };

  void read_mail(ViewerIndex viewer);
  /// Those that did not ask again in this tick need no turn.
  void drop_idle_turns();
  void sample_links(Observer& observer);

  PacketNumber send(ViewerIndex viewer, Bytes payload, bool last) override;
  void mail(ViewerIndex viewer, replication::MailLane lane, Bytes message) override;
  [[nodiscard]] bool has_room(ViewerIndex viewer, std::size_t bytes) override;
  void report(const std::string& fault) const;
  replication::Uplink& uplink() override { return uplink_; }
  void prefetch(ViewerIndex viewer) override;

  Shard& shard_;
  const Listing& listing_;
  const Scheduler& scheduler_;
  DatagramSink& sink_;
  replication::Uplink& uplink_;
  AudienceIndex index_;
  Table<ViewerIndex, Seat> seats_;
  replication::Sender sender_;
  /// What the shard's totals hold of the sender's.
  replication::SenderStats counted_;
  Message mail_;
  std::size_t clients_ = 0;
  /// Counts up by the seats in each tick, and a second's ticks make a round of them.
  std::size_t link_samples_ = 0;
  bool any_turns_ = false;
  bool reading_stopped_ = false;
  bool closed_ = false;
};

}  // namespace tickwire::shard
