#include "world/input_buffer.h"

#include <algorithm>
#include <array>
#include <bit>

#include "replication/packet.h"
#include "world/authority.h"
#include "world/letter.h"

namespace tickwire::detail {
namespace {

using replication::ViewerIndex;

constexpr std::size_t kInputsPerPage = 64;

/// The ticks that the slowest input should have to spare. Anything from zero to this is left alone,
/// so a steady link needs no letters.
constexpr std::int32_t kWantedSpare = 1;
/// A buffer shrinks after this many seconds of inputs that all came early, or after half a second
/// if they all had this many ticks to spare.
constexpr std::uint32_t kPatienceSeconds = 4;
constexpr std::int32_t kAmpleSpare = 5;

std::int32_t ticks_from(std::uint32_t from, std::uint32_t to) {
  return static_cast<std::int32_t>(to - from);
}

}  // namespace

InputBuffer::InputBuffer(Authority& authority, int tick_rate)
    : authority_(authority),
      type_(authority.schema.input_type() ? &*authority.schema.input_type() : nullptr),
      tick_rate_(static_cast<std::uint32_t>(tick_rate)),
      queues_(std::bit_ceil(std::max(16U, tick_rate_ / 2))) {
  // The first callback, so the game's own find their tick's inputs in place.
  if (type_ != nullptr) authority.frames.on(Stage::fixed_update, [this] { begin_tick(); });
}

InputBuffer::~InputBuffer() {
  for (std::uint32_t i = 0; i < pages_.size() * kInputsPerPage; ++i)
    type_->value->destroy(value_of(ViewerIndex{i}));
}

std::byte* InputBuffer::value_of(ViewerIndex viewer) const {
  const auto index = static_cast<std::size_t>(viewer);
  return pages_[index / kInputsPerPage].data() + (index % kInputsPerPage * type_->value->size);
}

void InputBuffer::open(ViewerIndex viewer, PeerId peer) {
  Seat& seat = seats_.reach(viewer);
  seat = {.peer = peer,
          .epoch = static_cast<std::uint16_t>(seat.epoch + 1),
          .queued = seat.queued,
          .open = true};
  if (type_ == nullptr) return;
  const ValueType& value = *type_->value;
  while (pages_.size() * kInputsPerPage < seats_.size()) {
    std::byte* page = pages_.emplace_back(kInputsPerPage * value.size, value.alignment).data();
    for (std::size_t i = 0; i < kInputsPerPage; ++i) value.construct(page + (i * value.size));
  }
  for (std::vector<std::byte>& queue : queues_)
    reserve_for(queue, (seats_.size() + kMaxInputEntries) * (sizeof(Queued) + type_->default_size));
}

void InputBuffer::take(ViewerIndex viewer, Bytes datagram) {
  if (type_ == nullptr || datagram.size() <= kInputHeadBytes) {
    ++authority_.inputs_refused;
    return;
  }
  Seat& seat = seats_[viewer];
  std::uint32_t newest = 0;
  std::memcpy(&newest, &datagram[1], sizeof newest);
  const std::int32_t unseen = seat.tied ? ticks_from(seat.newest, newest) : INT32_MAX;
  if (unseen <= 0) return;

  std::array<InputEntry, kMaxInputEntries> entries;
  std::int32_t found = 0;
  Bytes rest = datagram.subspan(kInputHeadBytes);
  while (found < std::min<std::int32_t>(unseen, kMaxInputEntries) && !rest.empty()) {
    const std::optional<InputEntry> entry = take_input_entry(rest);
    if (!entry) {
      ++authority_.inputs_refused;
      return;
    }
    entries[static_cast<std::size_t>(found++)] = *entry;
  }

  const std::uint32_t next_tick = replication::low_half(authority_.frames.tick() + 1);
  const auto depth = static_cast<std::int32_t>(queues_.size());
  std::int32_t spare = ticks_from(next_tick, newest + seat.offset);
  if (!seat.tied || spare < -depth / 4 || spare >= depth) {
    spare = kWantedSpare;
    seat.offset = next_tick + kWantedSpare - newest;
    seat.tied = seat.tie_untold = true;
    ++seat.epoch;
  }
  seat.newest = newest;
  seat.last_spare = spare;
  // Until the client has done what it was last told, its timing says nothing new.
  if (datagram[0] == std::byte{seat.letters}) {
    seat.least_spare = std::min(seat.least_spare, spare - (found - 1));
    seat.timed += static_cast<std::uint32_t>(found);
  }
  while (found-- > 0) enqueue(viewer, entries[static_cast<std::size_t>(found)], spare - found);
}

void InputBuffer::enqueue(ViewerIndex viewer, const InputEntry& entry, std::int32_t spare) {
  Seat& seat = seats_[viewer];
  if (seat.queued >= 2 * queues_.size()) {
    ++authority_.inputs_refused;
    return;
  }
  ++seat.queued;
  const Queued head{.viewer = viewer,
                    .epoch = seat.epoch,
                    .size = static_cast<std::uint16_t>(entry.bytes.size() & 0x3fffU),
                    .held = entry.held,
                    .late = spare < 0};
  std::vector<std::byte>& queue =
      queue_of(replication::low_half(authority_.frames.tick() + 1 + std::max(spare, 0)));
  append_bytes(queue, std::as_bytes(std::span(&head, 1)));
  append_bytes(queue, entry.bytes);
}

void InputBuffer::begin_tick() {
  const std::uint32_t tick = replication::low_half(authority_.frames.tick());
  std::vector<std::byte>& queue = queue_of(tick);
  for (Bytes rest = queue; !rest.empty();) {
    Queued head;
    std::memcpy(&head, rest.data(), sizeof head);
    apply(head, rest.subspan(sizeof head, head.size), tick);
    rest = rest.subspan(sizeof head + head.size);
  }
  queue.clear();

  for (std::uint32_t index = 0; index < seats_.size(); ++index) {
    const ViewerIndex viewer{index};
    Seat& seat = seats_[viewer];
    if (!seat.open || !seat.tied) continue;
    if (seat.state != InputState::none) {
      if (seat.applied != tick) stand_in(viewer, tick);
      if (seat.state != InputState::fresh) ++seat.ticks_missed;
    }
    pace(viewer);
  }
}

void InputBuffer::apply(const Queued& queued, Bytes bytes, std::uint32_t tick) {
  Seat& seat = seats_[queued.viewer];
  --seat.queued;
  if (queued.epoch != seat.epoch) return;
  PressFilter presses{.carried = seat.applied == tick ? seat.presses : 0, .muted = queued.held};
  if (load_input(*type_, bytes, value_of(queued.viewer), presses)) {
    seat.state = queued.late ? InputState::late : InputState::fresh;
  } else {
    seat.state = InputState::neutral;
    ++authority_.inputs_refused;
  }
  seat.applied = tick;
  seat.presses = presses.seen;
}

void InputBuffer::stand_in(ViewerIndex viewer, std::uint32_t tick) {
  Seat& seat = seats_[viewer];
  if (seat.state == InputState::neutral) return;
  std::byte* value = value_of(viewer);
  if (tick - seat.applied > tick_rate_ / 4) {
    seat.state = InputState::neutral;
    make_neutral(*type_, value);
    return;
  }
  seat.state = InputState::repeated;
  if (std::exchange(seat.presses, 0) == 0) return;
  // Only `serialize` knows where the presses are.
  std::array<std::byte, kMaxInputBytes> buffer;
  PressFilter muted{.muted = true};
  const absl::StatusOr<MutableBytes> bytes = save_input(*type_, value, buffer, muted);
  load_input(*type_, bytes.value_or(MutableBytes()), value, muted);
}

void InputBuffer::pace(ViewerIndex viewer) {
  Seat& seat = seats_[viewer];
  if (seat.pause > 0) {
    --seat.pause;
    return;
  }
  const bool judged = seat.timed >= kPatienceSeconds * tick_rate_ ||
                      (seat.timed > tick_rate_ / 2 && seat.least_spare >= kAmpleSpare);
  if (!seat.tie_untold && seat.least_spare >= 0 && !judged) return;
  const std::int32_t least = std::exchange(seat.least_spare, INT32_MAX);
  seat.timed = 0;
  const std::int32_t sooner = least < 0 ? -least : std::min(kWantedSpare - least, 0);
  const std::int32_t shift = seat.tie_untold ? 0 : sooner;
  if (!std::exchange(seat.tie_untold, false) && shift == 0) return;

  const Tick now = authority_.frames.tick();
  letter_.clear();
  append_numbers(letter_, LetterKind::pace, seat.newest,
                 count(now + ticks_from(replication::low_half(now), seat.newest + seat.offset)),
                 std::clamp(shift, -kMaxPaceShift, kMaxPaceShift) + kMaxPaceShift);
  authority_.post({.viewer = viewer, .peer = seat.peer}, {}, {}, letter_);
  ++seat.letters;
  seat.pause = static_cast<std::uint16_t>(tick_rate_ / 4);
}

std::byte* InputBuffer::input(ViewerIndex viewer, PeerId peer) const {
  const Seat& seat = seats_[viewer];
  return seat.peer == peer && seat.state != InputState::none ? value_of(viewer) : nullptr;
}

InputInfo InputBuffer::info(ViewerIndex viewer, PeerId peer) const {
  const Seat& seat = seats_[viewer];
  if (seat.peer != peer) return {};
  return {.state = seat.state, .buffered = seat.last_spare, .ticks_missed = seat.ticks_missed};
}

}  // namespace tickwire::detail
