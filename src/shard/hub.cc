#include "shard/hub.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "shard/fan.h"
#include "shard/lanes.h"
#include "shard/shard.h"

namespace tickwire {

Rooms& Rooms::here() {
  if (const shard::OnShard* const here = shard::OnShard::current()) return here->hub;
  throw UsageError("Rooms::here is for a server's own threads: elsewhere, use Server::rooms");
}

std::shared_ptr<detail::Outcome> detail::run_blocking(absl::AnyInvocable<void()> job) {
  const shard::OnShard* const here = shard::OnShard::current();
  if (here == nullptr) return shard::Pledge::kept(shard::Pool::run_now(std::move(job)));
  // Its caller may have gone. The report goes by letter, since the job may outlive the reporter.
  return here->hub.pool.run([run = std::move(job), home = here->mailbox]() mutable {
    try {
      run();
    } catch (...) {
      home->post([fault = current_exception_status("a blocking job")](shard::Shard& shard) {
        shard.scheduler().report(fault);
      });
      throw;
    }
  });
}

namespace shard {
namespace {

absl::Status check_server_options(const ServerOptions& options) {
  if (options.shards < 1 || options.shards > kAnyShard) {
    return absl::InvalidArgumentError(absl::StrCat("shards is ", options.shards, ": give 1 to ",
                                                   int{kAnyShard}, ", or 0 for each usable CPU"));
  }
  constexpr std::size_t kMostLanes = kMaxLanes - replication::kOwnLanes;
  if (options.transport.lanes.size() > kMostLanes) {
    return absl::InvalidArgumentError(absl::StrCat("there are ", options.transport.lanes.size(),
                                                   " lanes, and a game may have ", kMostLanes));
  }
  if (options.shutdown_timeout < Duration{} || options.shutdown_timeout > std::chrono::hours(24)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "shutdown_timeout is ", to_seconds(options.shutdown_timeout), " s: give 0 to 24 hours"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<Hub>> Hub::open(const Schema& schema, ServerOptions options) {
  absl::Status status = detail::Core::check(schema, options.tick_rate);
  status.Update(check_server_options(options));
  if (!status.ok()) return status;
  auto log = std::make_shared<Log>(std::move(options.reporter), options.reports_per_second);
  options.reporter = [log](const absl::Status& report) { log->write(report); };
  return std::shared_ptr<Hub>(new Hub(schema, std::move(options), std::move(log)));
}

Hub::Hub(Schema given, ServerOptions settings, std::shared_ptr<Log> reports)
    : log(std::move(reports)),
      schema(std::move(given)),
      options(std::move(settings)),
      roster(static_cast<std::size_t>(options.shards), options.transport.max_clients),
      stations(roster.shards()),
      guestbook(stations.size(), options.transport.connection.max_queued_bytes,
                [this](ShardIndex index) {
                  mailbox(index).post([this, index](Shard&) { guestbook.deliver(index); });
                }),
      directory(stations, options.max_rooms),
      quiet_(stations.size()),
      pool(options.blocking_threads, options.max_waiting_jobs, [this] {
        if (stopping_) ring_all();
      }) {}

// Letters hold places in the roster and the guestbook, and answers may keep a mailbox alive.
Hub::~Hub() {
  for (const Station& station : stations) station.mailbox->close();
}

Answer<> Hub::create_main(Game game) {
  return create(std::string(kMainRoom), std::move(game),
                {.listed = true, .tick_when_empty = true, .senders = options.senders}, true);
}

Answer<> Hub::create(std::string name, Game game, RoomOptions room) {
  return create(std::move(name), std::move(game), std::move(room), false);
}

Answer<> Hub::create(std::string name, Game game, RoomOptions room, bool main) {
  if (stopping_) return Answer<>(Pledge::kept(absl::UnavailableError("the server is stopping")));
  if (room.tick_rate == 0) room.tick_rate = options.tick_rate;
  Pledge pledge(polled_by);
  Answer<> answer(pledge.outcome());
  const auto announce = [&](const std::shared_ptr<Listing>& listing) {
    if (listing->options.senders > 0) {
      listing->fan = std::make_shared<Fan>(listing->senders.size());
      for (const ShardIndex sender : listing->senders) {
        mailbox(sender).post([listing](Shard& shard) { shard.open_outpost(listing); });
      }
    }
    mailbox(listing->shard)
        .post([listing, main, owned = std::move(game),
               done = std::move(pledge)](Shard& shard) mutable {
          done.keep(shard.open_room(listing, std::move(owned), main));
        });
  };
  absl::Status status = directory.add(std::move(name), std::move(room), announce);
  return status.ok() ? std::move(answer) : Answer<>(Pledge::kept(std::move(status)));
}

Answer<> Hub::close(std::string_view name, std::string text) {
  const std::shared_ptr<Listing> listing = directory.find(name);
  if (listing == nullptr) return Answer<>(Pledge::kept(no_such_room(name)));
  return close(listing, std::move(text));
}

Answer<> Hub::close(const std::shared_ptr<Listing>& listing, std::string text) {
  directory.remove(*listing);
  Pledge pledge(polled_by);
  Answer<> answer(pledge.outcome());
  mailbox(listing->shard)
      .post([listing, why = std::move(text), done = std::move(pledge)](Shard& shard) mutable {
        LiveRoom* const room = shard.find_room(*listing);
        if (room == nullptr) return done.keep(absl::OkStatus());
        room->close(std::move(why));
        room->keep_at_end(std::move(done));
      });
  return answer;
}

std::shared_ptr<detail::Outcome> Hub::start_call(std::string_view name, Call call) {
  const std::shared_ptr<Listing> listing = directory.find(name);
  if (listing == nullptr) return Pledge::kept(no_such_room(name));
  Pledge pledge(polled_by);
  std::shared_ptr<detail::Outcome> outcome = pledge.outcome();
  auto letter = [listing, work = std::move(call), done = std::move(pledge)](Shard& shard) mutable {
    if (LiveRoom* const room = shard.find_room(*listing)) {
      room->take_call(std::move(work), std::move(done));
    }
  };
  if (mailbox(listing->shard).offer(Mailbox::Kind::call, std::move(letter))) return outcome;
  return Pledge::kept(absl::ResourceExhaustedError(absl::StrCat(
      Mailbox::kLimit, " calls wait for the shard of room ", quote(name), ": try again later")));
}

absl::StatusOr<Guestbook::Note> Hub::note_of(LaneId lane, const Payload& message) const {
  if (absl::Status status = check_message(options.transport, lane, message); !status.ok()) {
    return status;
  }
  return std::make_shared<const Message>(
      Message{lane, {message.bytes().begin(), message.bytes().end()}});
}

absl::Status Hub::send_to_user(std::string_view user, LaneId lane, const Payload& message) {
  const absl::StatusOr<Guestbook::Note> note = note_of(lane, message);
  if (!note.ok() || guestbook.send(user, *note)) return note.status();
  return absl::NotFoundError(absl::StrCat("user ", quote(user), " is not connected"));
}

absl::Status Hub::broadcast(LaneId lane, const Payload& message) {
  const absl::StatusOr<Guestbook::Note> note = note_of(lane, message);
  if (note.ok()) guestbook.send_to_all(*note);
  return note.status();
}

Task<AdmissionHook::Verdict> Hub::admit(Hub& hub, const AdmissionHook& hook, const Login& login,
                                        Scheduler& scheduler) {
  AdmissionHook::Verdict verdict = Admission{};
  if (hook) {
    Task<AdmissionHook::Verdict> asking = hook.decide(login, scheduler);
    verdict = co_await asking;
  }
  if (!verdict.ok()) co_return verdict;
  if (verdict->room.empty()) {
    verdict->room = login.room.empty() ? std::string(kMainRoom) : login.room;
    // One answer for both, or a client could probe for unlisted rooms.
    const std::shared_ptr<Listing> wished = hub.directory.find(verdict->room);
    if (wished == nullptr || !wished->options.listed) co_return no_such_room(verdict->room);
    hub.directory.expect(verdict->room, scheduler.now());
  } else if (hub.directory.expect(verdict->room, scheduler.now()) == nullptr &&
             hub.options.plan_room && !hub.draining()) {
    absl::StatusOr<RoomPlan> plan = hub.options.plan_room(*verdict);
    if (!plan.ok()) co_return plan.status();
    Answer<> made = hub.create(verdict->room, std::move(plan->game), std::move(plan->options));
    const absl::Status status = co_await made;
    if (!status.ok() && !absl::IsAlreadyExists(status)) {
      scheduler.report(status);
      verdict = absl::UnavailableError("the server could not open the room");
    }
  }
  co_return verdict;
}

void Hub::describe(ServerStats& stats) const {
  stats.clients = guestbook.clients();
  stats.peak_clients = guestbook.peak_clients();
  stats.rooms = directory.size();
  stats.posts_refused = posts_refused;
  stats.jobs_refused = pool.refused();
  stats.reports_dropped = log->dropped();
  stats.letters_refused = 0;
  for (const Station& station : stations) stats.letters_refused += station.mailbox->refused();
}

void Hub::ring_all() const {
  for (const Station& station : stations) station.mailbox->bell.ring();
}

absl::Status Hub::check_health(Duration patience) {
  const Instant now = std::chrono::steady_clock::now();
  for (std::size_t index = 0; index < stations.size() && !ended_; ++index) {
    Instant since = kNever;
    if (stations[index].awaited_since.compare_exchange_strong(since, now)) {
      mailbox(index).bell.ring();
    } else if (now - since > patience) {
      return absl::UnavailableError(absl::StrFormat("shard %d has not finished a turn for %.1f s",
                                                    index, to_seconds(now - since)));
    }
  }
  return absl::OkStatus();
}

void Hub::drain(Duration limit, std::string text) {
  {
    const std::scoped_lock lock(mutex_);
    if (draining()) return;
    farewell_ = std::move(text);
    draining_ = true;
  }
  mailbox(0).post([limit](Shard& shard) { shard.drain_within(limit); });
}

std::string Hub::farewell() const {
  const std::scoped_lock lock(mutex_);
  return farewell_;
}

void Hub::stop(const absl::Status& cause) {
  {
    const std::scoped_lock lock(mutex_);
    if (!ended_) cause_.Update(cause);
  }
  stopping_ = true;
  ring_all();
}

// A shard says that it is not quiet before it takes its letters, and a job posts its caller's
// letter before it counts as finished. So work that passes between them is always seen somewhere.
void Hub::set_quiet(ShardIndex shard, bool quiet) {
  const std::scoped_lock lock(mutex_);
  quiet_[shard] = quiet;
  if (ended_ || pool.unfinished() > 0) return;
  for (std::size_t each = 0; each < stations.size(); ++each) {
    if (!quiet_[each] || !mailbox(each).empty()) return;
  }
  ended_ = true;
  ring_all();
}

void Hub::end_now(const absl::Status& cause) {
  stop(cause);
  ended_ = true;
  ring_all();
}

absl::Status Hub::cause() const {
  const std::scoped_lock lock(mutex_);
  return cause_;
}

}  // namespace shard
}  // namespace tickwire
