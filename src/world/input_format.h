#pragma once

// A client's state datagram is its last few inputs. It has one byte, the count of pace letters that
// the client has carried out, and the low 32 bits of its newest tick. An entry follows for that
// tick and for each before it: 16 bits of twice the size, plus one if held, and then the bytes.

#include <cstdint>
#include <cstring>
#include <optional>

#include "tickwire/schema/schema.h"

namespace tickwire::detail {

/// The most that an input and the earlier ones that go with it take.
inline constexpr std::size_t kMaxInputDatagramBytes = 1100;
inline constexpr std::size_t kInputHeadBytes = 5;
inline constexpr std::size_t kMaxInputEntries = 8;

/// The most ticks by which one pace letter moves a client's clock.
inline constexpr int kMaxPaceShift = 1024;

struct InputEntry {
  Bytes bytes;
  /// An earlier tick had the same input, so its presses are spent.
  bool held = false;
};

/// Takes the first entry off `rest`. Nothing if it is cut short or too long.
inline std::optional<InputEntry> take_input_entry(Bytes& rest) {
  std::uint16_t head = 0;
  if (rest.size() < sizeof head) return std::nullopt;
  std::memcpy(&head, rest.data(), sizeof head);
  const std::size_t size = head / 2U;
  if (size > kMaxInputBytes || size > rest.size() - sizeof head) return std::nullopt;
  const InputEntry entry{rest.subspan(sizeof head, size), head % 2 != 0};
  rest = rest.subspan(sizeof head + size);
  return entry;
}

/// Throws `UsageError` unless `type` is the schema's input type.
const InputType& checked_input_type(const Schema& schema, const ValueType& type);

absl::StatusOr<MutableBytes> save_input(const InputType& type, const std::byte* value,
                                        MutableBytes buffer, PressFilter& presses);
/// Leaves a neutral value if the bytes are bad.
bool load_input(const InputType& type, Bytes bytes, std::byte* value, PressFilter& presses);
void make_neutral(const InputType& type, std::byte* value);

}  // namespace tickwire::detail
