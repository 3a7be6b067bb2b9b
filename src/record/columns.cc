#include "record/columns.h"

#include <algorithm>

namespace tickwire::recording {
namespace {

constexpr std::size_t kGroup = 16;
constexpr unsigned kWidthBits = 6;

using Quad [[gnu::vector_size(16)]] = std::uint32_t;

Quad load_quad(const std::uint32_t* at) {
  Quad quad;
  std::memcpy(&quad, at, sizeof quad);
  return quad;
}

std::uint32_t* words_of(std::vector<wire::Block>& blocks) {
  return reinterpret_cast<std::uint32_t*>(blocks.data());
}

unsigned width_of(std::uint32_t any) { return static_cast<unsigned>(std::bit_width(any)); }

/// Four words of each row of a group, less each of the two guesses: no change, and the trend.
struct Residuals {
  std::array<std::array<Quad, kGroup>, 2> folded;
  std::array<Quad, 2> any{};
};

/// `number(i)` gives each of `count`. The writer is passed by value, so that it stays in registers.
template <typename Number>
BitWriter write_column(BitWriter out, std::size_t count, unsigned width, Number number) {
  out.write_unchecked(width, kWidthBits);
  std::size_t i = 0;
  // Narrow numbers, as most are, go four to a write.
  for (; 4 * width <= kMaxWordBits && i + 4 <= count; i += 4) {
    const auto at = [&](unsigned k) { return std::uint64_t{number(i + k)} << (k * width); };
    out.write_unchecked(at(0) | at(1) | at(2) | at(3), 4 * width);
  }
  for (; i < count; ++i) out.write_unchecked(number(i), width);
  return out;
}

BitWriter write_seats(BitWriter out, std::span<const Seat> seats, std::uint32_t& next) {
  std::array<std::uint32_t, kGroup> gaps;
  std::uint32_t any = 0;
  for (std::size_t i = 0; i < seats.size(); ++i) {
    const auto seat = static_cast<std::uint32_t>(seats[i]);
    any |= gaps[i] = zigzag(seat - std::exchange(next, seat + 1));
  }
  return write_column(out, seats.size(), width_of(any), [&](std::size_t i) { return gaps[i]; });
}

BitWriter write_group(BitWriter out, std::span<const Seat> seats, const std::uint32_t* words,
                      Sheet& sheet) {
  const std::size_t stride = sheet.stride();
  const std::size_t lanes = sheet.format.lanes();
  std::uint32_t* const rows = words_of(sheet.rows);
  std::uint32_t* const trends = words_of(sheet.trends);
  for (std::size_t first = 0; first < lanes; first += 4) {
    Residuals left;
    for (std::size_t i = 0; i < seats.size(); ++i) {
      const std::size_t at = (static_cast<std::size_t>(seats[i]) * stride) + first;
      const Quad now = load_quad(words + (i * stride) + first);
      const Quad change = now - load_quad(rows + at);
      left.any[0] |= left.folded[0][i] = zigzag(change);
      left.any[1] |= left.folded[1][i] = zigzag(change - load_quad(trends + at));
      std::memcpy(rows + at, &now, sizeof now);
      std::memcpy(trends + at, &change, sizeof change);
    }
    for (std::size_t lane = 0; lane < std::min<std::size_t>(4, lanes - first); ++lane) {
      if (left.any[0][lane] == 0) {
        out.write_unchecked(0, 1);
        continue;
      }
      const unsigned guess = left.any[1][lane] < left.any[0][lane] ? 1 : 0;
      out.write_unchecked(1 | (guess << 1U), 2);
      out = write_column(out, seats.size(), width_of(left.any[guess][lane]),
                         [&](std::size_t i) { return left.folded[guess][i][lane]; });
    }
  }
  return out;
}

unsigned read_width(BitReader& in) {
  const auto width = static_cast<unsigned>(in.read(kWidthBits));
  if (width > 32) in.fail();
  return std::min(width, 32U);
}

std::uint32_t read_residual(BitReader& in, unsigned width) {
  return unzigzag(static_cast<std::uint32_t>(in.read(width)));
}

BitReader read_group(BitReader in, std::span<const Seat> seats, Sheet& sheet,
                     std::span<std::uint64_t> word_bits) {
  std::array<std::size_t, kGroup> starts;
  for (std::size_t i = 0; i < seats.size(); ++i)
    starts[i] = static_cast<std::size_t>(seats[i]) * sheet.stride();
  for (std::size_t lane = 0; lane < sheet.format.lanes(); ++lane) {
    std::uint32_t* const rows = words_of(sheet.rows) + lane;
    std::uint32_t* const trends = words_of(sheet.trends) + lane;
    ++word_bits[lane];
    if (!in.read_bit()) {
      for (std::size_t i = 0; i < seats.size(); ++i) trends[starts[i]] = 0;
      continue;
    }
    const std::uint32_t kept = in.read_bit() ? ~0U : 0;
    const unsigned width = read_width(in);
    word_bits[lane] += 1 + kWidthBits + (seats.size() * width);
    for (std::size_t i = 0; i < seats.size(); ++i) {
      const std::uint32_t change = (trends[starts[i]] & kept) + read_residual(in, width);
      trends[starts[i]] = change;
      rows[starts[i]] += change;
    }
  }
  return in;
}

}  // namespace

void append_rows(Buffer& out, const Commit::Rows& rows, Sheet& sheet, Buffer& scratch) {
  const std::size_t count = rows.seats.size();
  append_varint(out, count);
  // A word takes four bytes at most, a column's head one, and a write may touch eight.
  scratch.resize(std::max(scratch.size(), (count * (sheet.format.lanes() + 1) * 5) + 16));
  BitWriter bits(scratch);
  std::uint32_t next = 0;
  for (std::size_t first = 0; first < count; first += kGroup) {
    const std::span seats = std::span(rows.seats).subspan(first, std::min(kGroup, count - first));
    bits = write_seats(bits, seats, next);
    bits = write_group(bits, seats, rows.words.data() + (first * sheet.stride()), sheet);
  }
  append_bytes(out, bits.finish());
}

void read_rows(BitReader& in, const Population& population, Sheet& sheet, std::vector<Seat>& seats,
               std::span<std::uint64_t> word_bits) {
  const std::size_t count = read_up_to(in, sheet.blocks == 0 ? 0 : population.live);
  std::uint32_t next = 0;
  while (seats.size() < count && !in.failed()) {
    const std::size_t size = std::min(kGroup, count - seats.size());
    const unsigned width = read_width(in);
    for (std::size_t i = 0; i < size; ++i) {
      next += read_residual(in, width);
      if (!population.holds(Seat{next})) return in.fail();
      seats.push_back(Seat{next++});
    }
    in = read_group(in, std::span(seats).last(size), sheet, word_bits);
  }
  in.align();
}

}  // namespace tickwire::recording
