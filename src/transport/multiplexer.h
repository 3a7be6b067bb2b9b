#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/table.h"
#include "transport/congestion.h"
#include "transport/connection.h"
#include "transport/lane.h"

namespace tickwire::transport {

/// Lane 0 on the wire carries the hello and the welcome. The application's lanes follow it.
inline constexpr std::size_t kLoginLane = 0;

inline constexpr std::size_t kMessageFrameOverhead = 7;

constexpr std::size_t channel_of(LaneId lane) {
  return kLoginLane + 1 + static_cast<std::size_t>(lane);
}

/// What all connections of one listener or dialer share for their messages.
struct MessageStore {
  BufferPool pool;
  std::size_t queued = 0;
  std::size_t unread = 0;
};

/// Packs one connection's lanes into packets, and sends again what those lose.
class Multiplexer {
 public:
  struct Channel {
    Lane lane;
    std::size_t in_flight = 0;
    /// When each half last had its turn.
    std::uint64_t sent_turn = 0;
    std::uint64_t read_turn = 0;
    /// The size of the message that `send` last refused.
    std::optional<std::size_t> refused;
    Outbox outbox;
    Inbox inbox;
  };

  /// Making room for all lanes at once puts them next to their connection in memory.
  Multiplexer(MessageStore& store, std::size_t lanes) {
    move_to(&store);
    channels_.reserve(lanes);
  }

  /// With no store, it can only be moved again or destroyed.
  void move_to(MessageStore* store);

  void add(std::span<const Lane> lanes, LaneLimits sending, LaneLimits receiving);
  [[nodiscard]] std::span<Channel> channels() { return channels_; }
  [[nodiscard]] std::span<const Channel> channels() const { return channels_; }
  /// The application's lane whose turn it is to be read, if any has a message.
  [[nodiscard]] std::optional<std::size_t> next_readable();

  /// Call it for a lane that has been given a message, owes credit or has refused a message.
  void activate(std::size_t lane) { active_ |= 1U << lane; }
  [[nodiscard]] bool is_active(std::size_t lane) const { return ((active_ >> lane) & 1U) != 0; }
  /// False when nothing is queued, in flight, owed or refused.
  [[nodiscard]] bool busy();
  /// Starts loading the sending half of the lanes that are active, or half of one lane.
  void prefetch_active() const;
  void prefetch_outbox(std::size_t lane) const { prefetch(&channels_[lane], kSendingBytes); }
  void prefetch_inbox(std::size_t lane) const {
    prefetch(&channels_[lane].lane);
    prefetch(&channels_[lane].inbox, sizeof(Inbox) + 56);
  }

  /// Whether `write` would write anything into an empty packet.
  [[nodiscard]] bool has_output(std::size_t window) const;
  /// A quicker test that there is no output, whatever the window.
  [[nodiscard]] bool is_drained() const;
  [[nodiscard]] bool has_lost() const;
  /// The cost of the messages that have not left in full, which is more than their frames take.
  [[nodiscard]] std::size_t backlog() const;
  [[nodiscard]] std::size_t in_flight() const { return in_flight_; }

  /// Fills the room in packet number `packet` with frames. Once `window` bytes are in flight, only
  /// lanes that have little of that go on.
  void write(Writer& out, std::uint64_t packet, std::size_t window, Instant now, SentBytes& sent);
  /// True for a whole message on an unreliable lane in which nothing waits.
  [[nodiscard]] bool can_skip_queue(std::size_t lane, std::size_t size) const {
    const Channel& channel = channels_[lane];
    return channel.lane.delivery == Delivery::unreliable && channel.outbox.empty() &&
           size <= kFragmentBytes;
  }
  void write_unqueued(Writer& out, std::size_t lane, Bytes message, SentBytes& sent);
  void on_ack(const AckWindow& window, const Congestion& path, Instant now);
  [[nodiscard]] Instant loss_deadline(const Congestion& path) const;
  /// Gives up on overdue packets. True if no ack is coming, and one packet must go out to get one.
  bool detect_loss(const Congestion& path, Instant now);

  [[nodiscard]] const Account& queued() const { return queued_; }
  [[nodiscard]] const Account& unread() const { return unread_; }
  [[nodiscard]] std::uint64_t fragments_resent() const { return fragments_resent_; }

 private:
  /// Sending also asks whether the inbox owes credit, which is at its start.
  static constexpr std::size_t kSendingBytes = sizeof(Channel) - sizeof(Inbox) + 64;

  /// A frame that waits for its ack.
  struct Flight {
    std::uint64_t packet = 0;
    Instant sent_at;
    std::uint32_t sequence = 0;
    std::uint16_t index = 0;
    /// Zero once it is settled.
    std::uint16_t size = 0;
    std::uint8_t lane = 0;
    bool is_credit = false;
  };

  [[nodiscard]] std::optional<Fragment> peek(const Channel& channel, std::size_t window) const;
  template <typename Test>
  [[nodiscard]] bool any_active(Test test) const;
  void track(const Flight& flight);
  void settle(Flight& flight, bool acked);
  void drop_settled();

  Account queued_;
  Account unread_;
  std::vector<Channel> channels_;
  /// A bit for each lane that may have something to send. The others' memory stays cold.
  std::uint32_t active_ = 0;
  Ring<Flight> flights_;
  std::size_t in_flight_ = 0;
  std::uint64_t newest_acked_ = 0;
  /// The last ack of a frame, or the last probe.
  Instant last_progress_{};
  int probes_ = 0;
  std::uint64_t turn_ = 0;
  std::uint64_t fragments_resent_ = 0;
};

/// Reads a message or fragment frame after its type byte. Empty if it is malformed.
std::optional<Fragment> read_fragment(Reader& in, bool whole);

}  // namespace tickwire::transport
