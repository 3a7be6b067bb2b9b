#include "shard/shard.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_format.h>

#include <algorithm>

#include "base/probes.h"
#include "world/greeting.h"

namespace tickwire::shard {

ListenOptions listen_options(const ServerOptions& options) {
  ListenerOptions transport = options.transport;
  detail::add_mail_lanes(transport.lanes);
  return {.listen = options.listen,
          .public_address = options.public_address,
          .key = options.key,
          .admit = options.admit,
          .latency = options.latency,
          .backend = options.backend,
          .transport = std::move(transport),
          .link = options.link,
          .link_seed = options.link_seed,
          .reporter = options.reporter};
}

absl::StatusOr<std::unique_ptr<Shard>> Shard::open(std::shared_ptr<Hub> hub, ShardIndex index,
                                                   Socket& socket) {
  ListenOptions options = listen_options(hub->options);
  options.transport.shard = index;
  options.admit = [&all = *hub, hook = hub->options.admit](const Login& login, Scheduler& own) {
    return Hub::admit(all, hook, login, own);
  };
  std::unique_ptr<Shard> shard(new Shard(std::move(hub), index, socket, options));
  if (absl::Status status = shard->start_listening(options, &shard->hub().roster); !status.ok()) {
    return status;
  }
  return shard;
}

absl::StatusOr<std::unique_ptr<Shard>> Shard::open(const Schema& schema, ServerOptions options,
                                                   Game game, Socket& socket) {
  options.shards = 1;
  options.blocking_threads = 0;
  const absl::StatusOr<std::shared_ptr<Hub>> hub = Hub::open(schema, std::move(options));
  if (!hub.ok()) return hub.status();
  absl::StatusOr<std::unique_ptr<Shard>> shard = open(*hub, 0, socket);
  if (!shard.ok()) return shard;
  Answer<> built = (*hub)->create_main(std::move(game));
  (*shard)->take_letters();
  if (absl::Status status = built.wait(); !status.ok()) return status;
  return shard;
}

Shard::Shard(std::shared_ptr<Hub> hub, ShardIndex index, Socket& socket,
             const ListenOptions& options)
    : SharedHub{std::move(hub)},
      Serving(socket, options),
      index_(index),
      gauge_(shared_hub->stations[index], socket.now()) {
  shared_hub->mailbox(index).bell.attach(socket);
  scheduler().on_sponsor_change([this](detail::Sponsor ended) { charge(ended); });
}

Shard::~Shard() {
  const OnShard here(hub(), hub().stations[index_].mailbox);
  cancel_logins();
  while (!rooms_.empty()) rooms_.pop_back();
  hub().mailbox(index_).close();
  hub().mailbox(index_).bell.detach();
}

void Shard::poll() {
  const Tracing tracing(observer());
  const OnShard here(hub(), hub().stations[index_].mailbox);
  take_turn();
  note_awaited(kNever);
}

void Shard::run_once() {
  const Tracing tracing(observer());
  const OnShard here(hub(), hub().stations[index_].mailbox);
  wait_and_take_turn(kNever);
  note_awaited(kNever);
}

void Shard::take_letters() {
  const Tracing tracing(observer());
  const OnShard here(hub(), hub().stations[index_].mailbox);
  hub().mailbox(index_).deliver(*this);
}

void Shard::charge(detail::Sponsor sponsor) {
  const Instant start = std::exchange(sponsored_since_, socket().now());
  const auto room = sponsors_.find(sponsor);
  if (room != sponsors_.end()) room->second->charge(start, sponsored_since_);
}

void Shard::note_awaited(Instant since) {
  hub().stations[index_].awaited_since.store(since, std::memory_order_release);
}

void Shard::take_in(Instant now) {
  note_awaited(std::chrono::steady_clock::now());
  if (hub().stopping()) {
    hub().set_quiet(index_, false);
    begin_stopping();
  }
  // Games' exceptions never get this far. One that ended the pump would leave the shard deaf, even
  // to a stop.
  try {
    hub().mailbox(index_).deliver(*this);
    const Zone zone(detail::kReceiveZone);
    Serving::take_in(now);
    for (Errand* const errand : errands_) errand->take_in();
  } catch (...) {
    shut_down(current_exception_status("a shard"));
  }
}

void Shard::send_out(Instant now) {
  newcomer_.reset();
  if (!offstage_.empty()) follow_offstage(now);
  if (stopping() && !stopped()) close_connections(now);
  Serving::send_out(now);
  for (Errand* const errand : errands_) errand->send_out();
  sweep();
  if (stopping()) return follow_stopping(now);
  if (now >= next_drain_check_) follow_drain(now);

  const Latency latency = hub().options.latency;
  // With nobody seated there is nothing to batch, and no tick to wake for those who are entering.
  const bool nobody_seated = guests_.size() == offstage_.size();
  if (latency == Latency::at_tick && listens_eagerly_ != nobody_seated) {
    listens_eagerly_ = nobody_seated;
    set_latency(listens_eagerly_ ? Latency::on_arrival : latency);
  }
  const Instant start = scheduler().now();
  const Instant end = latency == Latency::busy_polling ? last_frame_end_ : socket().now();
  gauge_.note_turn(std::max(start, end) - start, std::max(now, end));
}

Instant Shard::due() const {
  if (!hub().mailbox(index_).empty() || hub().stopping() != stopping()) return scheduler().now();
  Instant due = std::min(Serving::due(), stopping() ? stops_by_ : gauge_.next_deadline());
  if (!stopped()) due = std::min(due, stopping() ? closes_by_ : next_drain_check_);
  for (const Errand* const errand : errands_) due = std::min(due, errand->due());
  for (const Connection* const each : offstage_) {
    const Guest& guest = guests_.at(each);
    const bool waits = guest.step == Guest::Step::waiting;
    due = std::min(due, waits ? scheduler().now() + std::chrono::milliseconds(2) : guest.deadline);
  }
  return due;
}

void Shard::sweep() {
  std::erase_if(outposts_, [](const std::unique_ptr<Outpost>& each) { return each->finished(); });
  for (const Listing* const listing : std::exchange(retired_, {})) {
    const LiveRoom* const room = room_of_.extract(listing).mapped();
    sponsors_.erase(room->sponsor());
    if (room == main_room_) {
      main_room_ = nullptr;
      hub().inbox_open = false;
    }
    rooms_.erase(std::ranges::find(rooms_, room, &std::unique_ptr<LiveRoom>::get));
  }
}

absl::Status Shard::open_room(const std::shared_ptr<Listing>& listing, Game game, bool main) {
  const absl::Cleanup built = [this, outer = scheduler().sponsor()] {
    scheduler().work_for(outer);
  };
  scheduler().work_for(detail::Sponsor{++rooms_opened_});
  LiveRoom& room =
      *rooms_.emplace_back(std::make_unique<LiveRoom>(*this, listing, std::move(game)));
  room_of_[listing.get()] = sponsors_[room.sponsor()] = &room;
  if (main) {
    main_room_ = &room;
    room.authority().set_inbox(hub().inbox, room);
    hub().inbox_open = true;
  }
  if (stopping()) room.close("the server is stopping");
  const absl::Status status = room.begin();
  // `Server::start` returns the main room's fault, but nobody need take another's answer.
  if (!status.ok() && !main) room.report_failure(status);
  return stopping() ? absl::UnavailableError("the server is stopping") : status;
}

void Shard::open_outpost(const std::shared_ptr<Listing>& listing) {
  outposts_.push_back(std::make_unique<Outpost>(*this, listing));
}

LiveRoom* Shard::find_room(const Listing& listing) const {
  const auto found = room_of_.find(&listing);
  return found == room_of_.end() ? nullptr : found->second;
}

const Audience* Shard::find_audience(const Listing& listing) const {
  const auto found = audience_of_.find(&listing);
  return found == audience_of_.end() ? nullptr : found->second;
}

void Shard::observe(std::shared_ptr<Observer> observer) {
  observer_ = std::move(observer);
  detail::thread_tracer = observer_.get();
}

void Shard::on_room_failed(const LiveRoom& room, const absl::Status& fault) {
  if (&room == main_room_ && hub().directory.size() == 0) shut_down(fault);
}

// Steps of the golden ratio stay even at any count. A wake-up costs as much as serving several
// clients, so the period has only a few slots, which rooms share.
Instant Shard::phase_for(Duration period) {
  constexpr std::uint32_t kGoldenStep = 0x9e3779b9;
  constexpr Duration kShortestSlot = std::chrono::milliseconds(4);
  const std::int64_t slots = std::max<std::int64_t>(1, period / kShortestSlot);
  const std::uint32_t turn = kGoldenStep * phases_given_++;
  return first_phase() + (period * ((slots * turn) >> 32) / slots);
}

Instant Shard::first_phase() {
  if (!first_phase_) first_phase_ = socket().now();
  return *first_phase_;
}

Instant Shard::end_frame() {
  const Zone zone(detail::kFlushZone);
  socket().flush();
  // A turn's first frame also stands for the receiving before it.
  const Instant start = std::max(last_frame_end_, scheduler().now());
  last_frame_end_ = socket().now();
  totals_.frame_time += last_frame_end_ - start;
  totals_.longest_frame = std::max(totals_.longest_frame, last_frame_end_ - start);
  return last_frame_end_;
}

AudienceIndex Shard::enlist(const Listing& listing, Audience& audience) {
  if (free_audiences_.empty()) free_audiences_.push_back(audiences_.next_index());
  const AudienceIndex index = free_audiences_.back();
  free_audiences_.pop_back();
  audience_of_[&listing] = audiences_.reach(index) = &audience;
  return index;
}

void Shard::discharge(const Listing& listing) {
  free_audiences_.push_back(audience_of_.extract(&listing).mapped()->index());
}

void Shard::shut_down(const absl::Status& cause) {
  hub().stop(cause);
  begin_stopping();
}

void Shard::drain_within(Duration limit) {
  next_drain_check_ = socket().now();
  drains_by_ = next_drain_check_ + std::clamp<Duration>(limit, {}, std::chrono::hours(24 * 365));
}

// The last client may leave on another shard, which tells nobody.
void Shard::follow_drain(Instant now) {
  if (now >= drains_by_ || hub().guestbook.clients() == 0) hub().stop(absl::OkStatus());
  next_drain_check_ = std::min(drains_by_, now + std::chrono::milliseconds(50));
}

void Shard::begin_stopping() {
  if (stopping()) return;
  const Duration timeout = hub().options.shutdown_timeout;
  // Most of the time is for the leave hooks, which begin when a connection has closed.
  closes_by_ = socket().now() + std::min(Channel::kDefaultDrain, timeout / 4);
  stops_by_ = socket().now() + timeout;
  gives_up_at_ = stops_by_ + std::chrono::seconds(1);
  // The cause may hold details of the game, which are not for its players.
  farewell_ = CloseReason{.code = CloseCode::shutting_down,
                          .text = cause().ok() ? hub().farewell() : "the room failed"};
  for (const std::unique_ptr<LiveRoom>& room : rooms_) room->wind_up(*farewell_);
}

// A closing connection takes no more messages, so this waits until each room, on whichever shard,
// has passed on its last ones and closed its own clients.
void Shard::close_connections(Instant now) {
  const auto expects_more = [](const auto& each) {
    return !each.second->closed() && each.second->clients() > 0;
  };
  if (!farewell_ || (now < closes_by_ && std::ranges::any_of(audience_of_, expects_more))) return;
  // Clients between two rooms will not reach the next, where their messages would be waiting.
  for (Connection* const each : offstage_) {
    Papers& papers = *guests_.at(each).papers;
    if (papers.entry) papers.entry->settle(index_, each, papers.booking.room().name);
  }
  hub().guestbook.deliver(index_);
  stop_listening(*farewell_, closes_by_ - now);
}

void Shard::follow_stopping(Instant now) {
  const auto unsettled = std::ranges::find_if_not(rooms_, &LiveRoom::settled);
  const bool settled = unsettled == rooms_.end();
  hub().set_quiet(index_, settled && all_told());
  if (now < stops_by_ || hub().ended()) return;
  const double seconds = to_seconds(hub().options.shutdown_timeout);
  if (!settled) {
    hub().end_now(absl::DeadlineExceededError(
        absl::StrFormat("room %s had not seen its clients off %g s after the stop: raise "
                        "shutdown_timeout, or shorten its leave hooks",
                        quote((*unsettled)->name()), seconds)));
  } else if (const std::size_t jobs = hub().pool.unfinished(); jobs > 0) {
    hub().end_now(absl::DeadlineExceededError(absl::StrFormat(
        "%d blocking jobs had not ended %g s after the stop: raise shutdown_timeout", jobs,
        seconds)));
  } else if (now >= gives_up_at_) {
    hub().end_now(absl::DeadlineExceededError(absl::StrFormat(
        "a shard was stuck, or rooms were still calling each other, %g s after the stop",
        seconds)));
  }
  // Another shard may be the late one, and then says more.
  stops_by_ = now + std::chrono::milliseconds(10);
}

const ServerStats& Shard::stats() {
  totals_.socket = socket().counters();
  totals_.transport = listener().stats();
  totals_.logins = admission_stats();
  hub().describe(totals_);
  return totals_;
}

}  // namespace tickwire::shard
