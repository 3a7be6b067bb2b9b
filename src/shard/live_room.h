#pragma once

#include <vector>

#include "shard/gallery.h"
#include "shard/outcome.h"
#include "tickwire/frame/tick_clock.h"
#include "world/authority.h"

namespace tickwire::shard {

/// The first base of `LiveRoom`, so that a close is answered when all else has been destroyed.
struct AwaitedEnd {
  AwaitedEnd() = default;
  AwaitedEnd(const AwaitedEnd&) = delete;
  AwaitedEnd& operator=(const AwaitedEnd&) = delete;
  ~AwaitedEnd();

  std::vector<Pledge> awaiting_end;
  /// The answer comes after these, which block and so run on the pool.
  std::vector<absl::AnyInvocable<absl::Status()>> last_waits;
};

/// A base of `LiveRoom`, so that it outlives the world, which may use what the game captured.
struct OwnedGame {
  Game game;
};

/// A room on its shard: the game, the task that runs its frames, and the way to its clients.
class LiveRoom final : private AwaitedEnd, private OwnedGame, public Room {
 public:
  LiveRoom(Shard& shard, std::shared_ptr<Listing> listing, Game owned);
  ~LiveRoom() override;

  /// Runs the game's set-up, and starts the frames. On failure the room closes.
  absl::Status begin();
  void report_failure(const absl::Status& fault) const;

  [[nodiscard]] World& world() { return *this; }
  [[nodiscard]] detail::Authority& authority() { return authority_; }
  [[nodiscard]] const Listing& listing() const { return *listing_; }

  [[nodiscard]] const std::string& name() const override { return listing_->name; }
  [[nodiscard]] Rooms& rooms() const override;
  absl::Status move(Peer peer, std::string_view room, std::any luggage) override;
  void close(std::string text) override;
  /// For a server that stops. The room can still be called, and its frames go on.
  void wind_up(const CloseReason& reason);

  void take_call(Rooms::Call call, Pledge pledge);
  void keep_at_end(Pledge pledge) { awaiting_end.push_back(std::move(pledge)); }
  /// Something has come into the uplink, which a paused room must see.
  void stir() { stirred_.notify_all(); }
  [[nodiscard]] detail::Sponsor sponsor() const { return sponsor_; }
  /// Its tasks, that of its frames among them, have had the thread for this span.
  void charge(Instant start, Instant end);

  /// It has closed, its clients have gone, and its leave hooks have ended.
  [[nodiscard]] bool settled() const;

 private:
  struct Move {
    Peer peer;
    Booking booking;
    std::any luggage;
  };

  Task<> run_frames();
  Task<> pause();
  Task<> answer(Rooms::Call call, Pledge pledge);
  [[nodiscard]] bool idle() const;
  [[nodiscard]] bool short_of_time() const;
  void skip_to_now();
  void run_frame(int ticks);
  absl::Status step(int ticks);
  void note_overrun(const char* culprit, Duration took);
  void fail(const absl::Status& fault);
  [[nodiscard]] RoomLine* line_of(const Peer& peer) const;
  void begin_moves();
  void close_gallery();
  void watch_for_end();

  Shard& shard_;
  std::shared_ptr<Listing> listing_;
  detail::Authority& authority_;
  std::unique_ptr<Gallery> gallery_;
  TickClock clock_;
  /// How many of the clock's skipped ticks have been dealt with.
  std::int64_t skipped_ = 0;
  std::vector<Move> moves_;
  std::size_t calls_ = 0;
  /// A call has ended since the last frame, and may have written something.
  bool called_ = false;
  Signal stirred_;
  /// `kNever` while it has clients.
  Instant empty_since_ = kNever;
  detail::Sponsor sponsor_ = scheduler().sponsor();
  /// Its set-up, and then the start of its tasks, may build a level. Neither is an overrun.
  int free_charges_ = 2;
  /// Of the span that has yet to be charged, the part that frames took.
  Duration in_frames_{};
  /// What its other tasks have taken, within a tick's time of `tasks_since_`.
  Duration in_tasks_{};
  Instant tasks_since_{};
  Instant next_overrun_report_ = Instant::min();

  std::optional<CloseReason> closing_;
  /// `kNever` until the gallery has been closed.
  Instant ends_by_ = kNever;
  bool failed_ = false;
  Scope frames_;
};

}  // namespace tickwire::shard
