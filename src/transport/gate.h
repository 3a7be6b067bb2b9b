#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/token_bucket.h"
#include "transport/handshake.h"
#include "transport/listener.h"
#include "transport/ring.h"

namespace tickwire::transport {

using Response = std::array<std::byte, kResponseBytes>;

/// Decides which initiations are worth a key exchange, and when. It holds a bounded amount for
/// clients that are not accepted yet, and answers each datagram with at most one smaller one.
class Gate {
 public:
  /// One client's place among the pending ones.
  struct Place {
    std::uint64_t fingerprint = 0;
    std::uint32_t source = 0;
  };
  struct Applicant {
    Path path;
    Initiation initiation;
    Place place;
  };

  Gate(const ListenerOptions& options, const Key& secret, ListenerStats& stats);

  void on_initiation(const Path& path, const Initiation& initiation, Instant now,
                     DatagramSink& sink);
  [[nodiscard]] Instant next_deadline() const;
  /// The next applicant, if the rate of key exchanges allows one.
  std::optional<Applicant> take(Instant now);
  /// Sends the response, and keeps it for when the initiation comes again.
  void respond(const Applicant& applicant, const Response& response, DatagramSink& sink);
  /// The client was accepted, or is gone.
  void leave(Place place);
  [[nodiscard]] std::size_t pending() const { return responses_.size(); }

 private:
  [[nodiscard]] Cookie digest(const Address& address, Bytes message, std::int64_t purpose) const;
  [[nodiscard]] std::uint32_t source_of(const Ip& ip) const;

  const ListenerOptions& options_;
  ListenerStats& stats_;
  Key secret_;
  Rate exchange_rate_;
  TokenBucket exchanges_;
  TokenBucket without_cookie_;
  Ring<Applicant> queue_;
  /// By fingerprint, for every pending client. Empty while it waits in the queue.
  absl::flat_hash_map<std::uint64_t, std::optional<Response>> responses_;
  /// Pending clients by a keyed hash of their address.
  std::vector<std::uint32_t> per_source_;
};

}  // namespace tickwire::transport
