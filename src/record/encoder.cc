#include "record/encoder.h"

#include <absl/strings/str_cat.h>

#include "record/columns.h"
#include "tickwire/record/playback.h"
#include "world/letter.h"

namespace tickwire::recording {
namespace {

using detail::append_numbers;

// A snapshot is due once the frames since the last have touched so many times the state's size, so
// a seek costs a bounded multiple of the state, and snapshots a bounded share of the file.
constexpr std::uint64_t kWorkPerSnapshot = 16;
constexpr std::uint64_t kLeastWork = std::uint64_t{1} << 20U;
constexpr std::size_t kMostFramesPerSnapshot = 4096;

}  // namespace

std::size_t size_of(const Commit& commit) {
  const auto size = [](const auto&... lists) { return (std::span(lists).size_bytes() + ...); };
  std::size_t total = size(commit.calls, commit.peers, commit.bytes);
  for (const Commit::Changes& each : commit.types) {
    total += size(each.spawns, each.standings, each.invalidations, each.values, each.despawns);
    for (const Commit::Rows& rows : each.rows) total += size(rows.seats, rows.words);
  }
  return total;
}

Encoder::Encoder(Header header)
    : header_(std::move(header)), state_(header_, kMaxRecordedStateBytes) {}

absl::StatusOr<Bytes> Encoder::add(const Commit& commit) {
  offset_ += out_.size();
  out_.clear();
  const bool first = signposts_.empty();
  if (static_cast<std::uint64_t>(commit.tick) > kMaxTick || (!first && commit.tick <= tick_)) {
    return absl::FailedPreconditionError(
        absl::StrCat("tick ", count(commit.tick), " cannot follow tick ", count(tick_)));
  }
  tick_ = commit.tick;
  absl::Status status = first ? append_start(commit) : append_frame(ChunkKind::tick, commit);
  // The old bytes of a value are only copied, which costs far less than decoding.
  if (!first) work_ += out_.size() + size_of(commit) - (commit.bytes.size() / 16 * 15);
  if (status.ok() && (++frames_ > kMostFramesPerSnapshot ||
                      work_ >= std::max(kLeastWork, kWorkPerSnapshot * state_.bytes()))) {
    state_.list_all(all_, true);
    all_.tick = tick_;
    state_.clear();
    status = append_snapshot(all_);
  }
  if (!status.ok()) return status;
  return Bytes(out_);
}

Bytes Encoder::end(std::string_view reason) {
  out_.clear();
  if (signposts_.empty()) return {};
  begin_chunk(out_, ChunkKind::end);
  append_bytes(out_, bytes_in(reason.substr(0, kMaxNoteBytes)));
  end_chunk(out_, 0);
  return out_;
}

absl::Status Encoder::append_start(const Commit& commit) {
  append_bytes(out_, bytes_in(kMagic));
  append_bytes(out_, std::as_bytes(std::span(&kVersion, 1)));
  const std::size_t start = begin_chunk(out_, ChunkKind::header);
  header_.append_to(out_);
  if (header_.calls.size() <= kMaxCallTypes && end_chunk(out_, start))
    return append_snapshot(commit);
  return absl::ResourceExhaustedError(absl::StrCat(
      "its schema is past the limit of ", kMaxHeaderBytes, " bytes or ", kMaxCallTypes, " calls"));
}

absl::Status Encoder::append_snapshot(const Commit& all) {
  Signpost post{.self = {all.tick, offset_ + out_.size()}};
  for (std::size_t back = 1; back <= signposts_.size(); back *= 2)
    post.links.push_back(signposts_[signposts_.size() - back]);
  signposts_.push_back(post.self);
  const std::size_t start = begin_chunk(out_, ChunkKind::signpost);
  post.append_to(out_, header_.marker);
  end_chunk(out_, start);
  frames_ = 0;
  work_ = 0;
  return append_frame(ChunkKind::snapshot, all);
}

absl::Status Encoder::append_frame(ChunkKind kind, const Commit& commit) {
  const std::size_t start = begin_chunk(out_, kind);
  append_numbers(out_, commit.tick);
  for (std::size_t type = 0; type < commit.types.size(); ++type) {
    if (commit.types[type].empty()) continue;
    append_varint(out_, type + 1);
    if (!append_changes(commit, commit.types[type], state_.populations[type]))
      return state_.check_size();
  }
  append_varint(out_, 0);
  append_calls(commit);
  state_.despawn(commit);
  if (commit.calls.size() <= kMaxCallsInFrame && end_chunk(out_, start)) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("tick ", count(commit.tick),
                                                   " is past the limit of ", kMaxFrameBytes,
                                                   " bytes or ", kMaxCallsInFrame, " calls"));
}

bool Encoder::append_changes(const Commit& commit, const Commit::Changes& changes,
                             Population& population) {
  append_varint(out_, changes.spawns.size());
  std::uint32_t next_seat = 0;
  std::uint64_t next_id = 0;
  for (const Commit::Spawn& spawn : changes.spawns) {
    if (!state_.spawn(population, spawn)) return false;
    const auto seat = static_cast<std::uint32_t>(spawn.seat);
    const auto id = static_cast<std::uint64_t>(spawn.id);
    append_numbers(out_, zigzag(seat - std::exchange(next_seat, seat + 1)),
                   zigzag<64>(id - std::exchange(next_id, id + 1)));
  }
  for (std::size_t readers = 0; readers < changes.rows.size(); ++readers)
    append_rows(out_, changes.rows[readers], population.sheets[readers], scratch_);
  population.forget_trends(changes.spawns);

  append_varint(out_, changes.standings.size());
  for (const Commit::Standing& standing : changes.standings) {
    append_numbers(out_, standing.seat, standing.owner, standing.parent,
                   static_cast<unsigned>(standing.active_side) | (standing.player ? 2U : 0U));
    population.entities[standing.seat].standing = standing;
  }
  append_varint(out_, changes.invalidations.size());
  for (const Commit::Invalidation& invalidation : changes.invalidations) {
    append_numbers(out_, invalidation.seat, invalidation.field, invalidation.count);
    population.set(invalidation);
  }
  append_varint(out_, changes.values.size());
  for (const Commit::Value& value : changes.values) {
    append_numbers(out_, value.seat, value.field);
    const Bytes now = commit.bytes_of(value.bytes);
    patcher_.append(out_, population.entities[value.seat].value(value.field), now);
    if (!state_.set_value(population, value.seat, value.field, now)) return false;
  }
  append_varint(out_, changes.despawns.size());
  for (const Seat seat : changes.despawns) append_numbers(out_, seat);
  return true;
}

void Encoder::append_calls(const Commit& commit) {
  append_varint(out_, commit.calls.size());
  for (const Commit::Call& call : commit.calls) {
    append_numbers(out_, call.type, call.route, call.caller, call.target, call.peers.size);
    for (const PeerId peer : commit.peers_of(call)) append_numbers(out_, peer);
    append_varint(out_, call.message.size);
    append_bytes(out_, commit.bytes_of(call.message));
  }
}

}  // namespace tickwire::recording
