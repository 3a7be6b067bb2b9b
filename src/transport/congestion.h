#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/table.h"
#include "tickwire/base/time.h"
#include "transport/acks.h"

namespace tickwire::transport {

/// Numbers outgoing packets, measures the path from their acks, and sets the rate to send at.
///
/// The signal is queueing delay: the smallest round trip of a short interval, less the path's own.
/// The rate is steered to hold that at a small target. Loss counts only where it clearly exceeds
/// what the path loses at any rate. Times are in seconds and rates in bytes a second.
class Congestion {
 public:
  static constexpr float kInitialRate = 300e3F;
  static constexpr float kMinRate = 8e3F;

  explicit Congestion(std::size_t max_rate);

  [[nodiscard]] std::uint64_t last_sent() const { return last_sent_; }
  /// Returns the packet's number.
  std::uint64_t on_sent(std::size_t size, Instant now) {
    if (++last_sent_ - acked_.newest() > sent_.size()) grow_history();
    bytes_sent_ += size;
    sent_[last_sent_ & (sent_.size() - 1)] = {micros(now), static_cast<std::uint32_t>(bytes_sent_)};
    return last_sent_;
  }
  /// Starts loading the record that the next ack is likely to name.
  void prefetch_history() const { prefetch(&sent_[(acked_.newest() + 1) & (sent_.size() - 1)]); }
  void prefetch_next_record() const { prefetch(&sent_[(last_sent_ + 1) & (sent_.size() - 1)]); }
  /// The ack names no packet beyond `last_sent`. Where the peer acks all that it reads at once,
  /// give how long this end had left its socket `unread`: then late hosts are told from a queue.
  void on_ack(const Ack& ack, std::optional<Duration> unread, Instant now);
  /// Forgets the path, which has changed.
  void reset();
  /// While the peer is silent only a trickle is allowed. The estimate waits for its return.
  void set_silent(bool silent) { silent_ = silent; }

  [[nodiscard]] float rate() const { return silent_ ? kMinRate : rate_; }
  /// State leaves half to messages while those wait.
  [[nodiscard]] float state_rate() const { return backlogged_ ? rate() / 2 : rate(); }

  /// When the pacer next lets messages leave.
  [[nodiscard]] Instant release_time() const { return release_; }
  /// Running a little ahead lets a fast sender wake once for many datagrams.
  [[nodiscard]] bool releases(Instant now) const {
    return release_ <= now + std::chrono::milliseconds(1);
  }
  /// How many bytes of messages may be in flight.
  [[nodiscard]] std::size_t window() const;
  /// A burst starts when nothing was in flight.
  void on_messages_sent(std::size_t size, bool starts_burst, Instant now);
  /// Whether messages are waiting for the pacer.
  void set_backlogged(bool backlogged) { backlogged_ = backlogged; }
  [[nodiscard]] bool backlogged() const { return backlogged_; }

  /// How long after a later packet's ack an unacknowledged one counts as lost, from when it left.
  [[nodiscard]] Duration loss_delay() const;
  /// How long to wait for any ack at all.
  [[nodiscard]] Duration probe_delay() const;

  [[nodiscard]] Duration round_trip() const { return duration(round_trip_); }
  [[nodiscard]] Duration jitter() const { return duration(jitter_); }
  [[nodiscard]] float loss() const { return loss_; }
  [[nodiscard]] std::uint64_t bytes_sent() const { return bytes_sent_; }

 private:
  /// A test's way to the last packet numbers.
  friend struct PacketSkip;

  /// Both wrap around, and only differences are used.
  struct Sent {
    std::uint32_t micros = 0;
    std::uint32_t total_bytes = 0;
  };
  struct Tally {
    std::uint32_t packets = 0;
    std::uint32_t delivered = 0;
  };
  /// The acks since the last adjustment.
  struct Interval {
    Sent first;
    std::uint32_t first_acked_micros = 0;
    std::uint32_t acks = 0;
    float least_round_trip = 0;
    Tally tally;
  };
  /// Sums in which each interval weighs more than the one before.
  struct Flow {
    float bytes = 0;
    float send_time = 0;
    float ack_time = 0;
    float packets = 0;
    float delivered = 0;
  };
  /// A spell of delay above the target.
  struct Episode {
    float seconds = 0;
    /// Our rate, and what the path carried, at the first cut.
    float first_rate = 0;
    float first_carried = 0;
    int unmoved_intervals = 0;
  };

  /// Counts towards a brief slowdown, and then through it.
  struct QueueTest {
    float seconds = 0;
    /// From before the slowdown, and zero outside one.
    float rate = 0;
    float round_trip = 0;
  };

  static std::uint32_t micros(Instant time) {
    return static_cast<std::uint32_t>(static_cast<std::uint64_t>(time.time_since_epoch().count()) /
                                      1000);
  }
  static Duration duration(float seconds) {
    return Duration(static_cast<Duration::rep>(seconds * 1e9F));
  }

  void grow_history();
  void measure_round_trip(float sample);
  void measure_hosts(std::uint64_t acked_before, int delivered, Duration unread);
  void skip_packets_in_flight();
  void end_interval(Sent last, std::uint32_t acked_micros);
  void steer(float round_trip, float elapsed);
  /// True while the test has charge of the rate.
  bool test_queue(float round_trip, float elapsed);
  void cut(float round_trip, float gain, float elapsed);
  void judge_loss(float elapsed);
  [[nodiscard]] bool fills_rate() const;
  [[nodiscard]] float path_delay() const;
  [[nodiscard]] float target_delay() const;

  std::vector<Sent> sent_;
  std::uint64_t last_sent_ = 0;
  std::uint64_t bytes_sent_ = 0;
  PacketWindow acked_;
  float rate_;
  bool silent_ = false;
  bool backlogged_ = false;

  float round_trip_ = 0;
  float last_sample_ = 0;
  float trend_ = 0;
  float jitter_ = 0;
  /// The round trip with no queue.
  float base_ = HUGE_VALF;
  float ack_gap_ = 0;
  /// How much of a round trip may be the two ends' own lateness.
  float host_delay_ = 0;
  std::uint32_t last_ack_micros_ = 0;
  /// Packets up to this one say nothing about the present rate.
  std::uint64_t skip_through_ = 0;
  Interval interval_;

  float max_rate_;
  Flow flow_;
  Episode episode_;
  QueueTest test_;
  /// Replaces `base_` when that is old.
  float next_base_ = HUGE_VALF;
  float base_age_ = 0;
  /// How long the queue has been empty.
  float calm_seconds_ = 0;
  /// What the path carried when it last made us cut.
  float last_full_ = 0;

  Tally epoch_;
  float epoch_seconds_ = 0;
  float loss_ = 0;
  float ambient_loss_;
  bool cut_for_loss_ = false;

  Instant release_{};
  float burst_bytes_ = 0;
  std::uint32_t message_bytes_ = 0;
  std::uint32_t other_bytes_mark_ = 0;
  /// The rate of everything but messages.
  float other_rate_ = 0;
};

}  // namespace tickwire::transport
