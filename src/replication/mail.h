#pragma once

// What travels on the connection's lanes and not in state datagrams. The sender and the receiver
// write and read these envelopes; what a letter says is the game's business.

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "replication/packet.h"

namespace tickwire::replication {

enum class MailLane : std::uint8_t {
  /// Reliable and in order: letters, and the client's receipts.
  letters,
  /// Unreliable letters.
  cards,
  /// Reliable and in order, but behind the others: entities with large values, from the server.
  parcels,
  /// Only the latest counts: the states of predicted bodies, from the server. It is no mail.
  bulletins,
};
inline constexpr std::array kMailLanes = {MailLane::letters, MailLane::cards, MailLane::parcels};
inline constexpr std::size_t kOwnLanes = kMailLanes.size() + 1;

/// A slot of one client, as one number.
enum class Place : std::uint32_t {};

constexpr Place place_of(StreamIndex stream, std::size_t slot) {
  return static_cast<Place>((static_cast<std::size_t>(stream) * kSlots) + slot);
}
constexpr StreamIndex stream_of(Place place) {
  return static_cast<StreamIndex>(static_cast<std::size_t>(place) / kSlots);
}
constexpr std::size_t slot_of(Place place) { return static_cast<std::size_t>(place) % kSlots; }

/// How many reliable letters and parcels a client has read.
struct Receipt {
  std::uint64_t letters = 0;
  std::uint64_t parcels = 0;
};

// A client's mail begins with a varint: one of these, or more for a letter about a place.
inline constexpr std::uint64_t kReceiptLead = 0;
inline constexpr std::uint64_t kNoPlaceLead = 1;
inline constexpr std::uint64_t kFirstPlaceLead = 2;

inline void append_receipt(std::vector<std::byte>& out, const Receipt& receipt) {
  for (const std::uint64_t number : {kReceiptLead, receipt.letters, receipt.parcels}) {
    append_varint(out, number);
  }
}

inline void append_envelope(std::vector<std::byte>& out, std::optional<Place> about) {
  append_varint(out, about ? kFirstPlaceLead + static_cast<std::uint64_t>(*about) : kNoPlaceLead);
}

}  // namespace tickwire::replication
