#include "tickwire/record/recorder.h"

#include <cmath>
#include <random>

#include "record/spool.h"
#include "tickwire/base/zone.h"
#include "world/authority.h"

namespace tickwire {
namespace {

constexpr Duration kLastWait = std::chrono::milliseconds(250);

recording::Header header_for(const World& world) {
  recording::Header header = recording::Header::of(world.schema());
  header.room = CommitTap::room_of(world);
  header.tick_rate = static_cast<int>(std::lround(1 / to_seconds(world.tick_period())));
  header.started = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  std::random_device random;
  for (std::byte& byte : header.marker) byte = static_cast<std::byte>(random());
  return header;
}

}  // namespace

Recorder::Recorder(World& world, const Options& options)
    : world_(world),
      wait_for_disk_(options.wait_for_disk),
      spool_(std::make_unique<recording::Spool>(options, header_for(world))) {
  report_once(status());
  if (!reported_) tap_.emplace(world, [this](Commit& commit) { take(commit); });
}

Recorder::~Recorder() {
  auto* const elsewhere = world_.core().authority("a Recorder").last_waits;
  if (!status().ok() || stats().finished) {
    report_once(finish({}));
  } else if (wait_for_disk_ || elsewhere == nullptr) {
    report_once(finish(wait_for_disk_ ? kForever : kLastWait));
  } else {
    tap_.reset();
    spool_->close();
    // From now, and not from when the pool comes to it, so that many rooms' waits do not add up.
    const Instant deadline = std::chrono::steady_clock::now() + kLastWait;
    elsewhere->emplace_back([spool = std::move(spool_), deadline] {
      return spool->wait(deadline - std::chrono::steady_clock::now());
    });
  }
}

void Recorder::take(Commit& commit) {
  const Zone zone("record");
  if (spool_->push(commit) && !stopping_) return;
  spool_->close();
  tap_.reset();
}

absl::Status Recorder::finish(Duration timeout) {
  tap_.reset();
  spool_->close();
  return spool_->wait(timeout);
}

absl::Status Recorder::status() const { return spool_->status(); }
RecorderStats Recorder::stats() const { return spool_->stats(); }

void Recorder::run(Stage stage) {
  if (stage == Stage::early_update && !reported_) report_once(status());
}

void Recorder::report_once(const absl::Status& status) {
  if (!status.ok() && !std::exchange(reported_, true)) world_.scheduler().report(status);
}

}  // namespace tickwire
