#include "replication/planner.h"

#include <utility>

namespace tickwire::replication {
namespace {

constexpr std::size_t kManyAbsolutes = 12;

struct Changes {
  SlotSet changed = 0;
  SlotSet resting = 0;
};

using Sixteen = std::make_index_sequence<sizeof(simd::Octets)>;

SlotSet changed_after(const Stream& stream, SlotSet slots, Tick tick, const Entities& entities) {
  SlotSet changed = 0;
  for (const std::size_t slot : EachSlot{slots}) {
    if (entities.last_change(stream.entities[slot]) > tick) changed |= only(slot);
  }
  return changed;
}

/// Compares the ages of sixteen slots at a time, with no branch on any. A free slot names some
/// entity too, and is masked off at the end.
Changes scan(const Stream& stream, Tick since, const Entities& entities) {
  const std::int64_t span = entities.now - since;
  const auto limit = static_cast<std::uint8_t>(std::min<std::int64_t>(span, kWindow));
  const Age* ages = entities.ages.data();
  Changes found;
  const auto used = static_cast<std::size_t>(std::bit_width(stream.present));
  for (std::size_t first = 0; first < used; first += sizeof(simd::Octets)) {
    const auto gather = [&]<std::size_t... Offsets>(std::index_sequence<Offsets...>) {
      return simd::Octets{ages[static_cast<std::size_t>(stream.entities[first + Offsets])].bits...};
    };
    const simd::Octets bytes = gather(Sixteen());
    found.changed |= SlotSet{simd::top_bits((bytes & Age::kCold) - limit)} << first;
    found.resting |= SlotSet{simd::top_bits(bytes)} << first;
  }
  found.changed &= stream.present;
  if (span > kWindow) found.changed = changed_after(stream, stream.present, since, entities);
  return found;
}

/// Plans one stream that has something to send.
class StreamPlanner {
 public:
  StreamPlanner(const Stream& stream, const View& view, const Entities& entities,
                const TypeState& type)
      : stream_(stream), view_(view), entities_(entities), type_(type) {}

  /// Returns the slots that turned out to need nothing.
  SlotSet plan(StreamIndex index, SlotSet wanted, SlotSet resting,
               std::vector<Section>& sections) const {
    const auto add = [&](SlotSet slots, const Basis& basis) {
      slots &= ~resting | stream_.unsent | stream_.waiting;
      if (slots != 0) sections.push_back({.slots = slots, .stream = index, .basis = basis});
    };
    // Nearly every slot is known at every acked tick, and takes the first basis tried.
    const std::int64_t lag = entities_.now - stream_.settled;
    if (const std::uint64_t acked = lag < kWindow ? std::uint64_t{stream_.acked} << lag : 0;
        acked != 0) {
      const Basis basis = choose(type_.crowded() ? rounded(acked) : acked);
      const SlotSet slots = wanted & known_at(basis) & stream_.known_at(stream_.settled);
      add(slots, basis);
      wanted &= ~slots;
    }
    // The rest entered lately, or were skipped or lost. They go in groups with a common past.
    SlotSet held = 0;
    SlotSet absolute = wanted & stream_.unsent;
    for (wanted &= ~absolute; wanted != 0;) {
      const std::size_t slot = first_slot(wanted);
      const std::uint64_t ages = ages_known(slot, lag);
      if (ages == 0) {
        absolute |= only(slot);
        wanted &= ~only(slot);
        continue;
      }
      const Basis basis = choose(ages);
      const Tick newest = entities_.now - std::countr_zero(ages);
      const SlotSet slots = wanted & known_at(basis) & stream_.known_at(newest);
      const SlotSet changed = changed_after(stream_, slots, newest, entities_);
      add(changed, basis);
      held |= slots & ~changed;
      wanted &= ~slots;
    }
    // Absolute records are long. Many at once mean a join or a dead link, and are repeated less
    // often.
    if (count_of(absolute) > kManyAbsolutes && entities_.now < stream_.repeat_at)
      absolute &= stream_.unsent;
    add(absolute, {});
    return held;
  }

 private:
  /// The ages of the acked ticks at which a slot is known, as bits.
  [[nodiscard]] std::uint64_t ages_known(std::size_t slot, std::int64_t lag) const {
    if (lag >= kWindow) return 0;
    // The slot's bit is in the same byte of every word. Those bytes go into two vectors, backwards,
    // so that one rotation then puts the settled tick first.
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(stream_.known.data()) + (slot / 8);
    const auto gather = [&]<std::size_t... Offsets>(std::size_t first,
                                                    std::index_sequence<Offsets...>) {
      const simd::Octets found{bytes[8 * ((kLookback - first - Offsets) % kLookback)]...};
      return simd::top_bits(std::bit_cast<simd::Octets>(std::bit_cast<simd::Ints>(found)
                                                        << static_cast<int>(7 - (slot % 8))));
    };
    const std::uint32_t by_place = gather(0, Sixteen()) | (gather(16, Sixteen()) << 16U);
    const std::uint32_t by_age =
        std::rotl(by_place, static_cast<int>(Stream::place_of(stream_.settled)));
    return std::uint64_t{by_age & stream_.acked} << lag;
  }

  /// Drops the newest of `ages` as far as a tick that clients with similar round trips also pick.
  /// The baseline gets older by under a half, which costs a fraction of a bit a lane.
  [[nodiscard]] std::uint64_t rounded(std::uint64_t ages) const {
    // A bit at each multiple of 1, 2, 4, 8 and 16.
    static constexpr std::array<std::uint64_t, 5> kEvery = {
        UINT64_MAX, UINT64_MAX / 0x3, UINT64_MAX / 0xf, UINT64_MAX / 0xff, UINT64_MAX / 0xffff};
    const std::uint64_t grain = std::bit_floor(static_cast<unsigned>(std::countr_zero(ages))) / 2;
    if (grain < 2 || type_.period > 1) return ages;
    const std::uint64_t every = kEvery[static_cast<std::size_t>(std::countr_zero(grain))];
    const std::uint64_t round =
        ages & (every << (static_cast<std::uint64_t>(count(entities_.now)) & (grain - 1)));
    return round == 0 ? ages : ages & ~low_bits(static_cast<unsigned>(std::countr_zero(round)));
  }

  /// The newest of `ages`, then ones as near to the model's gap apart as there are.
  [[nodiscard]] Basis choose(std::uint64_t ages) const {
    if ((ages & type_.in_phase) != 0) ages &= type_.in_phase;
    const auto newest = static_cast<unsigned>(std::countr_zero(ages));
    Basis basis{.ages = {static_cast<std::uint8_t>(newest)}};
    if (std::has_single_bit(ages)) return basis;

    const std::size_t band = band_of(newest);
    basis.model = type_.codebook.bands[band].choose(view_.types[stream_.view_type].models[band]);
    const Predictor& predictor = type_.codebook.model(basis).predictor;
    basis.add_older(ages, predictor.gap, predictor.wants_three);
    return basis;
  }

  [[nodiscard]] SlotSet known_at(const Basis& basis) const {
    SlotSet slots = ~SlotSet{0};
    for (const unsigned age : basis.row_ages()) slots &= stream_.known_at(entities_.now - age);
    return slots;
  }

  const Stream& stream_;
  const View& view_;
  const Entities& entities_;
  const TypeState& type_;
};

}  // namespace

void plan_sections(View& view, const Entities& entities, const Types& types, bool stirred,
                   std::vector<Section>& sections) {
  if (stirred) {
    view.prefetch_entities();
    view.rouse_all();
  }
  view.last_written = view.last_scanned = 0;
  view.each_roused([&](StreamIndex index, Stream& stream) {
    const auto number = static_cast<std::uint32_t>(index);
    const TypeState& type = *types[stream.type];
    if (stream.leaving != 0 && stream.free_to_leave(view.letters_read) != 0)
      sections.push_back({.stream = index});
    const SlotSet parts = stream.due_parts();
    const auto add_parts = [&](SlotSet held) {
      if ((parts & held) != 0)
        sections.push_back({.slots = parts & held, .held = held, .stream = index});
    };

    const Tick since = stream.quiet ? stream.quiet_until : stream.settled;
    const bool may_differ = (stirred || !stream.quiet) && type.history.last_change() > since;
    Changes changes;
    if (type.history.all_changed()) {
      changes.changed = stream.present;
    } else if (may_differ) {
      changes = scan(stream, since, entities);
      if (!stream.quiet) view.last_scanned |= 1U << (number % 32);
    }
    if (stream.quiet) {
      if ((changes.changed | stream.unsent) == 0) {
        stream.quiet_until = entities.now;
        add_parts(stream.present);
        return;
      }
      stream.wake();
    }
    const SlotSet wanted = changes.changed | (stream.present & ~stream.known_at(stream.settled));
    const std::size_t first = sections.size();
    SlotSet held = stream.present & ~wanted;
    if (wanted != 0) {
      held |= StreamPlanner(stream, view, entities, type)
                  .plan(index, wanted, changes.resting, sections);
    }
    for (std::size_t i = first; i < sections.size(); ++i) sections[i].held = held;
    add_parts(held);
    stream.waiting &= ~held | parts;
    view.last_written |= 1U << (number % 32);
    if (held == stream.present) {
      stream.acknowledge(entities.now, held);
      stream.quiet = true;
      stream.quiet_until = entities.now;
    }
  });
  view.settle(entities.now);
}

}  // namespace tickwire::replication
