#pragma once

// The arithmetic of a delta: predict eight integers from their baselines, and sort what is left
// into classes of magnitude. This is the portable form, and the definition of the format.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "wire/quantise.h"
#include "wire/zigzag.h"

namespace tickwire::wire {

inline constexpr std::size_t kLanes = 8;
inline constexpr std::size_t kHalfLanes = kLanes / 2;

/// Eight quantised values, one vector register wide. An entity's row is one or more blocks.
/// Lanes are unsigned because all arithmetic on them wraps.
struct alignas(32) Block {
  std::array<std::uint32_t, kLanes> lanes{};

  friend bool operator==(const Block&, const Block&) = default;
};

/// Most rows are one block. With that known when compiling, the loops over blocks fall away.
using OneBlock = std::integral_constant<std::size_t, 1>;

/// Calls `use` with the count, as `OneBlock` if it is one.
template <typename Use>
void with_block_count(std::size_t blocks, Use use) {
  blocks == 1 ? use(OneBlock{}) : use(blocks);
}

inline void copy_row(const Block* from, Block* to, std::size_t blocks) {
  *to = *from;
  for (std::size_t block = 1; block < blocks; ++block) {
    to[block] = from[block];
    // Left alone, the compiler would call `memmove`, which takes longer than a short row does.
    asm volatile("");
  }
}

/// Whether two rows differ in any bit, or in any that is set in `mask`.
inline bool rows_differ(const Block* a, const Block* b, std::size_t blocks,
                        const Block* mask = nullptr) {
  simd::Ints different{};
  for (std::size_t half = 0; half < 2 * blocks; ++half) {
    const auto load = [&](const Block* row) {
      simd::Ints lanes;
      std::memcpy(&lanes, &row[half / 2].lanes[half % 2 * kHalfLanes], sizeof lanes);
      return lanes;
    };
    different |= (load(a) ^ load(b)) & (mask != nullptr ? load(mask) : ~simd::Ints{});
  }
  return simd::any(different);
}

/// The rows that a record is predicted from, newest first. An unused one repeats the one before.
using Baselines = std::array<const Block*, 3>;

inline Baselines pointers_to(const std::array<Block, 3>& rows) {
  return {rows.data(), &rows[1], &rows[2]};
}

/// Where a rotation sits in a block: its dropped index in the low two bits of `lane`, and its
/// three components in the lanes after that.
struct RotationLanes {
  std::size_t lane = 0;
  RotationQuantiser quantiser;

  [[nodiscard]] RotationCode get(const Block& block) const {
    RotationCode code;
    std::memcpy(&code, &block.lanes[lane], sizeof code);
    return code;
  }
  void set(Block& block, RotationCode code) const {
    std::memcpy(&block.lanes[lane], &code, sizeof code);
  }
};

/// The rotations of one block.
struct Rotations {
  /// The bits that hold dropped indices.
  Block dropped_mask;
  std::array<RotationLanes, 2> lanes;
  std::size_t count = 0;

  /// Whether a baseline dropped another component than `row`, and so cannot predict it as it is.
  [[nodiscard]] bool differ(const Block& row, const Baselines& from) const {
    return std::ranges::any_of(
        from, [&](const Block* baseline) { return rows_differ(&row, baseline, 1, &dropped_mask); });
  }

  /// The baselines, with the same components dropped as in `row`.
  [[nodiscard]] std::array<Block, 3> align(const Block& row, const Baselines& from) const;
};

inline constexpr unsigned kWeightBits = 10;

/// Predicts `b0 + near * (b0 - b1) + far * (b1 - b2)`, with weights in fixed point.
struct Weights {
  Block near;
  Block far;
};

/// One lane's prediction, and the side of it on which the unrounded prediction lay.
struct Guess {
  std::uint32_t value;
  /// All ones to negate the residual, so that the likelier sign gets the shorter code.
  std::uint32_t flip;

  Guess(const Weights& weights, const Baselines& from, std::size_t lane) {
    const std::uint32_t middle = from[1]->lanes[lane];
    const std::uint32_t fixed = (weights.near.lanes[lane] * (from[0]->lanes[lane] - middle)) +
                                (weights.far.lanes[lane] * (middle - from[2]->lanes[lane])) +
                                (1U << (kWeightBits - 1));
    value = from[0]->lanes[lane] +
            static_cast<std::uint32_t>(static_cast<std::int32_t>(fixed) >> kWeightBits);
    flip = 0 - ((fixed >> (kWeightBits - 1)) & 1U);
  }

  /// The residual, folded so that small ones of either sign are small: 0, -1, 1, -2, ...
  [[nodiscard]] std::uint32_t fold(std::uint32_t actual) const {
    return zigzag(((actual - value) ^ flip) - flip);
  }
  [[nodiscard]] std::uint32_t unfold(std::uint32_t folded) const {
    return value + ((unzigzag(folded) ^ flip) - flip);
  }
};

/// A folded residual is sent as its class, then `kClassBits` bits that are added to `kClassBase`.
/// The classes are 0, 1, 2, 3-4, 5-8 and so on to 1024, then four wide ones.
inline constexpr std::array<std::uint8_t, 16> kClassBits = {0, 0, 0, 1, 2,  3,  4,  5,
                                                            6, 7, 8, 9, 14, 18, 22, 32};
inline constexpr std::array<std::uint16_t, 16> kClassBase = {0,  1,   2,   3,   5, 9, 17, 33,
                                                             65, 129, 257, 513, 1, 1, 1,  1};
inline constexpr std::uint32_t kWidestClassFrom = 1U << 23U;

constexpr unsigned class_of(std::uint32_t folded) {
  if (folded == 0) return 0;
  const auto width =
      static_cast<unsigned>(std::bit_width(std::min(folded, kWidestClassFrom) - 1)) + 1;
  return std::min(width, (width + 36) / 4);
}

/// The classes of four lanes, four bits each, the first lane lowest. It is coded as one.
enum class Symbol : std::uint16_t {};

constexpr unsigned class_in(Symbol symbol, std::size_t lane) {
  return (static_cast<unsigned>(symbol) >> (4 * lane)) & 15U;
}

constexpr unsigned mantissa_bits(Symbol symbol) {
  unsigned bits = 0;
  for (std::size_t lane = 0; lane < kHalfLanes; ++lane) bits += kClassBits[class_in(symbol, lane)];
  return bits;
}

/// Half a block's residuals, ready to write. `mantissas` is valid only if they fit one word.
/// It has no initialisers, so that an array of them costs nothing to make.
struct Half {
  std::uint64_t mantissas;
  Symbol symbol;
  std::uint16_t mantissa_bits;
};

using Halves = std::array<Half, 2>;

}  // namespace tickwire::wire
