#pragma once

// The outer layer of a recording. docs/recordings.md specifies the whole format.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tickwire/base/time.h"
#include "tickwire/wire/bits.h"
#include "wire/zigzag.h"

namespace tickwire::recording {

using Buffer = std::vector<std::byte>;

inline constexpr std::string_view kMagic = "\x89TWREC\r\n";
inline constexpr std::uint32_t kVersion = 1;
inline constexpr std::size_t kLeadBytes = kMagic.size() + sizeof kVersion;

enum class ChunkKind : std::uint8_t {
  header = 'H',
  signpost = 'P',
  snapshot = 'S',
  tick = 'T',
  end = 'E',
};

/// A kind and a size come before a chunk's body, and a checksum after it.
inline constexpr std::size_t kChunkHeadBytes = 5;
inline constexpr std::size_t kChunkTailBytes = 4;

inline constexpr std::size_t kMaxHeaderBytes = std::size_t{4} << 20U;
inline constexpr std::size_t kMaxCallTypes = 65536;
inline constexpr std::size_t kMaxFrameBytes = std::size_t{1} << 30U;
inline constexpr std::size_t kMaxNoteBytes = 2048;
inline constexpr std::size_t kMaxCallsInFrame = std::size_t{1} << 20U;
inline constexpr std::uint64_t kMaxTick = std::uint64_t{1} << 48U;

/// The most that a body of this kind takes. Nothing for an unknown kind.
std::optional<std::size_t> size_limit(ChunkKind kind);

/// Returns where the chunk starts, for `end_chunk`. The body is appended in between.
std::size_t begin_chunk(Buffer& out, ChunkKind kind);
/// False if the body is too large.
bool end_chunk(Buffer& out, std::size_t start);
/// Of a chunk's head and body.
std::uint32_t checksum(Bytes bytes);

/// Random for each file, so that no player's text can pass for a signpost.
using Marker = std::array<std::byte, 16>;

/// Comes before each snapshot, and leads to earlier ones.
struct Signpost {
  struct Link {
    Tick tick{};
    std::uint64_t offset = 0;
  };

  Link self;
  /// To the signposts 1, 2, 4 and so on before this one.
  std::vector<Link> links;

  void append_to(Buffer& out, const Marker& marker) const;
  /// Nothing unless it is sound, and each link leads further back.
  static std::optional<Signpost> read(Bytes body, std::uint64_t offset, const Marker& marker);
};

inline Bytes bytes_in(std::string_view text) { return std::as_bytes(std::span(text)); }
inline std::string text_in(Bytes bytes) { return std::string(as_text(bytes)); }

/// Fails the reader, and gives zero, unless the number is at most `most`.
inline std::uint64_t read_up_to(BitReader& in, std::uint64_t most) {
  const std::uint64_t number = in.read_varint();
  if (number > most) in.fail();
  return in.failed() ? 0 : number;
}

/// The length of a list whose items each take a byte or more.
inline std::size_t read_count(BitReader& in, std::size_t most = SIZE_MAX) {
  return read_up_to(in, std::min(most, in.bits_left() / 8));
}

inline Tick read_tick(BitReader& in) { return static_cast<Tick>(read_up_to(in, kMaxTick)); }

}  // namespace tickwire::recording
