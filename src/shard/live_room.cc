#include "shard/live_room.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "base/probes.h"
#include "shard/fan_out.h"
#include "shard/local_gallery.h"
#include "shard/shard.h"

namespace tickwire::shard {
namespace {

constexpr Duration kOverrunReportInterval = std::chrono::seconds(10);
/// A paused room's timers may spawn and despawn, and only a commit frees what they leave.
constexpr Duration kSweepInterval = std::chrono::seconds(5);

}  // namespace

AwaitedEnd::~AwaitedEnd() {
  /// It does its work as it is destroyed, so also if the pool refuses it.
  struct End {
    std::vector<absl::AnyInvocable<absl::Status()>> waits;
    std::vector<Pledge> pledges;
    std::shared_ptr<Log> log;

    ~End() {
      for (auto& wait : waits) {
        if (const absl::Status fault = wait(); !fault.ok() && log != nullptr) log->write(fault);
      }
      for (Pledge& pledge : pledges) pledge.keep(absl::OkStatus());
    }
  };
  const OnShard* const here = OnShard::current();
  auto end = std::make_unique<End>(std::move(last_waits), std::move(awaiting_end),
                                   here != nullptr ? here->hub.log : nullptr);
  // Once the server has ended nothing waits for the pool, and no other room is held up.
  if (here == nullptr || here->hub.ended() || end->waits.empty()) return;
  here->hub.pool.run([later = std::move(end)]() mutable { later.reset(); });
}

LiveRoom::LiveRoom(Shard& shard, std::shared_ptr<Listing> listing, Game owned)
    : OwnedGame{std::move(owned)},
      Room(std::make_unique<detail::Authority>(
          shard.hub().schema, detail::Core::Timing{.scheduler = &shard.scheduler(),
                                                   .tick_rate = listing->options.tick_rate})),
      shard_(shard),
      listing_(std::move(listing)),
      authority_(core().authority("a room")),
      gallery_(listing_->fan != nullptr ? make_fan_out(shard, *this)
                                        : make_local_gallery(shard, *this)),
      clock_({}, listing_->options.tick_rate),
      frames_(shard.scheduler()) {
  authority_.take_ids_from([&hub = shard.hub()] { return hub.take_id_block(); });
  authority_.room = {.name = listing_->name, .details = listing_->options.details};
  authority_.last_waits = &last_waits;
}

LiveRoom::~LiveRoom() { wind_down(); }

Rooms& LiveRoom::rooms() const { return shard_.hub(); }

absl::Status LiveRoom::begin() {
  absl::Status status;
  try {
    if (!closing_) game.begin(*this);
  } catch (...) {
    status = current_exception_status("the game's set-up");
    failed_ = true;
    close("the room failed");
  }
  // The clock starts now, so the time that the game took to build counts as no missed ticks.
  clock_ = TickClock(shard_.phase_for(tick_period()), listing_->options.tick_rate);
  skip_to_now();
  listing_->wanted_at = empty_since_ = shard_.socket().now();
  frames_.spawn(run_frames());
  return status;
}

void LiveRoom::skip_to_now() {
  static_cast<void>(clock_.take_due(shard_.socket().now()));
  skipped_ = clock_.missed();
}

Task<> LiveRoom::run_frames() {
  while (true) {
    if (idle()) {
      Task<> paused = pause();
      co_await paused;
    }
    co_await scheduler().sleep_until(clock_.next_due());
    bool pressed = short_of_time();
    for (; !failed_ && gallery_->vacancies() == 0; pressed = true) {
      co_await scheduler().sleep_for(tick_period() / 8);
    }
    const int ticks = clock_.take_due(scheduler().now());
    const std::int64_t missed = clock_.missed() - std::exchange(skipped_, clock_.missed());
    shard_.totals().missed_ticks += missed;
    shard_.gauge().note_ticks(ticks + missed, pressed ? ticks + missed - 1 : 0);
    // After a hiccup, a shard with time to spare sends every tick, so that clients miss none. One
    // that is short of time saves it by sending only the last.
    for (int left = ticks; left > 0;) {
      const int now = pressed || gallery_->vacancies() < 2 ? left : 1;
      run_frame(now);
      left -= now;
      if (left > 0) co_await scheduler().yield();
    }
  }
}

bool LiveRoom::short_of_time() const {
  const auto is_short = [&](ShardIndex index) {
    return shard_.hub().stations[index].load > Station::kShortOfTime;
  };
  return is_short(listing_->shard) || std::ranges::any_of(listing_->senders, is_short);
}

bool LiveRoom::idle() const {
  return !listing_->options.tick_when_empty && empty_since_ != kNever && calls_ == 0 && !called_ &&
         !closing_ && authority_.settled();
}

Task<> LiveRoom::pause() {
  const auto is_written = [](const auto& store) { return !store->dirty().empty(); };
  while (idle()) {
    // On a common beat, so that all paused rooms share one wake-up.
    const Instant now = scheduler().now();
    const Duration to_sweep = kSweepInterval - (now.time_since_epoch() % kSweepInterval);
    const Duration to_close = listing_->options.empty_timeout - (now - std::min(now, empty_since_));
    Task<absl::Status> waiting = with_timeout(
        as_task(stirred_.wait()), std::min(to_sweep, std::max(to_close, tick_period())));
    const absl::Status woken = co_await waiting;
    // What its timers told everyone meanwhile is for nobody.
    authority_.forget_letters();
    if (!woken.ok() && std::ranges::any_of(authority_.stores, is_written)) break;
    watch_for_end();
  }
  skip_to_now();
}

void LiveRoom::run_frame(int ticks) {
  called_ = false;
  const Zone zone({detail::ZoneKind::frame, name(), tickwire::count(tick()) + ticks});
  TICKWIRE_PROBE(frame_begin, name().c_str(), tickwire::count(tick()) + ticks);
  const Instant start = shard_.socket().now();
  if (failed_) {
    authority_.drain_uplink();
  } else if (const absl::Status status = step(ticks); !status.ok()) {
    fail(status);
  }
  if (!moves_.empty()) begin_moves();
  const Duration took = shard_.end_frame() - start;
  ServerStats& totals = shard_.totals();
  totals.ticks += ticks;
  totals.merged_ticks += ticks - 1;
  totals.inputs_refused += std::exchange(authority_.inputs_refused, 0);
  listing_->ticks.store(tickwire::count(tick()), std::memory_order_relaxed);
  listing_->frame_time.store(listing_->frame_time.load() + took, std::memory_order_relaxed);
  TICKWIRE_PROBE(frame_end, name().c_str(), took.count());
  if (Observer* const observer = shard_.observer()) observer->note_frame(took, tick_period());
  in_frames_ += took;
  if (took > tick_period()) note_overrun("a frame", took);
  watch_for_end();
}

absl::Status LiveRoom::step(int ticks) {
  try {
    const absl::StatusOr<const replication::Batch*> batch = authority_.run_frame(ticks);
    if (batch.ok()) gallery_->show(**batch, clock_.next_due());
    return batch.status();
  } catch (...) {
    return current_exception_status("sending the room's state");
  }
}

void LiveRoom::charge(Instant start, Instant end) {
  const Duration took = end - start - std::exchange(in_frames_, {});
  if (free_charges_ > 0) {
    --free_charges_;
    return;
  }
  if (start >= tasks_since_ + tick_period()) {
    tasks_since_ = start;
    in_tasks_ = {};
  }
  in_tasks_ += took;
  if (in_tasks_ > tick_period()) {
    note_overrun("tasks between frames", std::exchange(in_tasks_, {}));
  }
}

void LiveRoom::note_overrun(const char* culprit, Duration took) {
  TICKWIRE_PROBE(overrun, name().c_str(), took.count());
  ++shard_.totals().overruns;
  ++listing_->overruns;
  if (scheduler().now() < next_overrun_report_) return;
  next_overrun_report_ = scheduler().now() + kOverrunReportInterval;
  scheduler().report(absl::DeadlineExceededError(absl::StrFormat(
      "room %s overran its tick: %s took %.1f ms of %.1f, and %d have so far; lower its tick "
      "rate, or move slow work to tickwire::blocking",
      quote(name()), culprit, 1000 * to_seconds(took), 1000 * to_seconds(tick_period()),
      listing_->overruns.load())));
}

void LiveRoom::report_failure(const absl::Status& fault) const {
  scheduler().report(
      {fault.code(), absl::StrCat("room ", quote(name()), " failed: ", fault.message())});
}

void LiveRoom::fail(const absl::Status& fault) {
  failed_ = true;
  report_failure(fault);
  // The cause may hold details of the game, which are not for its players.
  close("the room failed");
  shard_.on_room_failed(*this, fault);
}

// By id, since the handle may be another room's.
RoomLine* LiveRoom::line_of(const Peer& peer) const {
  const detail::Guest* const guest = authority_.guests.find(peer.id());
  return guest == nullptr ? nullptr : static_cast<RoomLine*>(guest->line.get());
}

absl::Status LiveRoom::move(Peer peer, std::string_view room, std::any luggage) {
  RoomLine* const line = line_of(peer);
  if (line == nullptr || line->ending() || line->booked || ends_by_ != kNever) {
    return absl::FailedPreconditionError(absl::StrCat("cannot move the client: it is not in room ",
                                                      quote(name()), ", or is leaving"));
  }
  absl::StatusOr<Booking> booking = shard_.hub().directory.book(room);
  if (!booking.ok()) return booking.status();
  line->booked = true;
  moves_.push_back({peer, *std::move(booking), std::move(luggage)});
  return absl::OkStatus();
}

// After the batch, which may hold calls for these clients.
void LiveRoom::begin_moves() {
  for (Move& move : std::exchange(moves_, {})) {
    RoomLine* const line = line_of(move.peer);
    if (line == nullptr || line->ending() || ends_by_ != kNever) continue;
    Admission admission{.user = line->admission().user,
                        .room = move.booking.room().name,
                        .luggage = std::move(move.luggage)};
    try {
      // The leave hooks still read the original.
      admission.data = line->admission().data;
    } catch (...) {
      scheduler().report(current_exception_status("copying a moving client's data"));
      move.peer.kick("the server could not move the client");
      continue;
    }
    line->depart({std::move(move.booking), std::move(admission)});
  }
}

void LiveRoom::take_call(Rooms::Call call, Pledge pledge) {
  start(answer(std::move(call), std::move(pledge)));
}

Task<> LiveRoom::answer(Rooms::Call call, Pledge pledge) {
  ++calls_;
  stir();
  const absl::Cleanup ended = [this] {
    --calls_;
    called_ = true;
  };
  absl::Status status;
  try {
    Task<> running = call(*this);
    co_await running;
  } catch (...) {
    status = current_exception_status(absl::StrCat("a call to room ", quote(name())));
    scheduler().report(status);
  }
  // What the function captured is gone by the time that its caller goes on.
  call = nullptr;
  pledge.keep(std::move(status));
}

void LiveRoom::close(std::string text) {
  if (!closing_) closing_ = CloseReason{CloseCode::room_closed, std::move(text)};
  shard_.hub().directory.remove(*listing_);
  stir();
}

void LiveRoom::wind_up(const CloseReason& reason) {
  closing_ = reason;
  // Otherwise after the next frame, which sends the calls that have been made.
  if (authority_.guests.empty()) close_gallery();
  stir();
}

void LiveRoom::close_gallery() {
  if (ends_by_ != kNever) return;
  ends_by_ = scheduler().now() + Channel::kDefaultDrain + shard_.hub().options.shutdown_timeout;
  gallery_->close(*closing_);
}

bool LiveRoom::settled() const { return gallery_->emptied() && authority_.settled(); }

void LiveRoom::watch_for_end() {
  const Instant now = scheduler().now();
  empty_since_ = authority_.guests.empty() ? std::min(empty_since_, now) : kNever;
  if (!closing_ && empty_since_ <= now && now - empty_since_ >= listing_->options.empty_timeout &&
      shard_.hub().directory.remove_if_empty(*listing_, now)) {
    close("the room was empty");
  }
  if (!closing_) return;
  close_gallery();
  if (shard_.stopping()) return;
  if (!settled() && (now < ends_by_ || !gallery_->emptied())) return;
  if (!settled()) {
    scheduler().report(absl::DeadlineExceededError(absl::StrCat(
        "room ", quote(name()), " ended with a leave hook still running: raise shutdown_timeout")));
  }
  shard_.retire(*this);
}

}  // namespace tickwire::shard
