#include "record/decoder.h"

#include "record/columns.h"
#include "record/patch.h"

namespace tickwire::recording {
namespace {

/// Adds the bits that are read while it lives to a total.
class Meter {
 public:
  Meter(const BitReader& in, std::uint64_t& total) : in_(in), total_(total) {
    total_ += in_.bits_left();
  }
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter() { total_ -= in_.bits_left(); }

 private:
  const BitReader& in_;
  std::uint64_t& total_;
};

std::uint32_t read_word(BitReader& in) {
  return static_cast<std::uint32_t>(read_up_to(in, UINT32_MAX));
}

/// Fails the reader unless the number is below `end`.
std::uint32_t read_index(BitReader& in, std::size_t end) {
  const std::uint32_t index = read_word(in);
  if (index >= end) in.fail();
  return index;
}

/// Fails the reader unless an entity sits there.
Seat read_seat(BitReader& in, const Population& population) {
  const Seat seat{read_word(in)};
  if (!population.holds(seat)) in.fail();
  return seat;
}

}  // namespace

Decoder::Decoder(const Header& header, std::size_t max_state_bytes, std::uint64_t file_bytes)
    : state(header, max_state_bytes, file_bytes), header_(header), file_bytes_(file_bytes) {
  tally.calls.resize(header.calls.size());
  for (const Population& population : state.populations) {
    Tally::Type& counts = tally.types.emplace_back();
    counts.field_bits.resize(population.type.fields.size());
    for (std::size_t readers = 0; readers < counts.word_bits.size(); ++readers)
      counts.word_bits[readers].resize(population.sheets[readers].format.lanes());
  }
  changes.reset(header.types.size());
}

void Decoder::sweep() {
  state.despawn(changes);
  changes.reset(header_.types.size());
}

void Decoder::clear() {
  state.clear();
  changes.reset(header_.types.size());
}

bool Decoder::apply(Bytes body) {
  sweep();
  value_bytes_ = 0;
  BitReader in(body);
  changes.tick = read_tick(in);
  for (std::size_t last = 0, next = 0; (next = read_up_to(in, header_.types.size())) != 0;) {
    if (next <= std::exchange(last, next)) return false;
    const std::size_t type = next - 1;
    Population& population = state.populations[type];
    read_spawns(in, type);
    for (std::size_t readers = 0; readers < population.sheets.size(); ++readers) {
      read_rows(in, population, population.sheets[readers], changes.types[type].rows[readers].seats,
                tally.types[type].word_bits[readers]);
    }
    population.forget_trends(changes.types[type].spawns);
    read_standings(in, type);
    read_fields(in, type);
    read_despawns(in, type);
  }
  read_calls(in);
  return !in.failed() && in.bits_left() == 0;
}

void Decoder::read_spawns(BitReader& in, std::size_t type) {
  std::uint32_t seat = 0;
  std::uint64_t id = 0;
  for (std::size_t left = read_count(in); left > 0; --left) {
    const Meter meter(in, tally.types[type].lifetime_bits);
    seat += unzigzag(read_word(in));
    id += unzigzag(in.read_varint());
    const Commit::Spawn spawn{Seat{seat++}, EntityId{id++}};
    if (in.failed() || !state.spawn(state.populations[type], spawn)) return in.fail();
    changes.types[type].spawns.push_back(spawn);
    ++tally.types[type].spawns;
  }
}

void Decoder::read_standings(BitReader& in, std::size_t type) {
  Population& population = state.populations[type];
  for (std::size_t left = read_count(in, population.live); left > 0; --left) {
    const Meter meter(in, tally.types[type].standing_bits);
    Commit::Standing standing{read_seat(in, population), PeerId{in.read_varint()},
                              EntityId{in.read_varint()}};
    const std::uint64_t flags = read_up_to(in, 3);
    if (in.failed()) return;
    standing.active_side = static_cast<ActiveSide>(flags & 1U);
    standing.player = (flags & 2U) != 0;
    population.entities[standing.seat].standing = standing;
    changes.types[type].standings.push_back(standing);
  }
}

void Decoder::read_fields(BitReader& in, std::size_t type) {
  Population& population = state.populations[type];
  const std::span<const DescribedField> fields = header_.types[type].fields;
  std::vector<std::uint64_t>& bits = tally.types[type].field_bits;
  for (std::size_t left = read_count(in, population.live * fields.size()); left > 0; --left) {
    const std::size_t before = in.bits_left();
    const Commit::Invalidation invalidation{read_seat(in, population),
                                            read_index(in, fields.size()), read_word(in)};
    if (in.failed()) return;
    population.set(invalidation);
    changes.types[type].invalidations.push_back(invalidation);
    bits[invalidation.field] += before - in.bits_left();
  }
  for (std::size_t left = read_count(in, population.live * fields.size()); left > 0; --left) {
    const std::size_t before = in.bits_left();
    const Commit::Value value{read_seat(in, population), read_index(in, fields.size())};
    if (in.failed() || !fields[value.field].varies()) return in.fail();
    read_patch(in, population.entities[value.seat].value(value.field), value_);
    // Or a few bytes could have one large value copied over and over.
    value_bytes_ += value_.size();
    if (in.failed() || value_.empty() || value_bytes_ > file_bytes_ ||
        !state.set_value(population, value.seat, value.field, value_)) {
      return in.fail();
    }
    changes.types[type].values.push_back(value);
    bits[value.field] += before - in.bits_left();
  }
}

void Decoder::read_despawns(BitReader& in, std::size_t type) {
  const Population& population = state.populations[type];
  for (std::size_t left = read_count(in, population.live); left > 0; --left) {
    const Meter meter(in, tally.types[type].lifetime_bits);
    const Seat seat = read_seat(in, population);
    if (in.failed()) return;
    changes.types[type].despawns.push_back(seat);
    ++tally.types[type].despawns;
  }
}

void Decoder::read_calls(BitReader& in) {
  for (std::size_t left = read_count(in, kMaxCallsInFrame); left > 0; --left) {
    const std::size_t before = in.bits_left();
    Commit::Call call{.type = read_index(in, header_.calls.size()),
                      .route = static_cast<Commit::Route>(
                          read_up_to(in, static_cast<unsigned>(Commit::Route::others))),
                      .caller = PeerId{in.read_varint()},
                      .target = EntityId{in.read_varint()},
                      .peers = {changes.peers.size(), read_count(in)}};
    for (std::size_t i = 0; i < call.peers.size; ++i)
      changes.peers.push_back(PeerId{in.read_varint()});
    call.message = changes.add_bytes(in.take(in.read_varint()));
    if (in.failed()) return;
    changes.calls.push_back(call);
    ++tally.calls[call.type].count;
    tally.calls[call.type].bits += before - in.bits_left();
  }
}

}  // namespace tickwire::recording
