#include "transport/gate.h"

#include <algorithm>

namespace tickwire::transport {
namespace {

/// Clients that skip the cookie's round trip. Forged addresses can cost no more exchanges than
/// this.
constexpr Rate kWithoutCookie{.per_second = 32, .burst = 32};
constexpr Duration kCookiePeriod = std::chrono::seconds(10);
constexpr std::uint32_t kSourceBuckets = 4096;

// Cookies are hashed with the number of their period, which is never negative.
constexpr std::int64_t kForFingerprint = -2;
constexpr std::int64_t kForSource = -3;

void send_response(const Response& response, const Path& path, DatagramSink& sink,
                   ListenerStats& stats) {
  stats.sent.handshakes += response.size();
  Writer(sink.reserve()).bytes(response);
  sink.commit(path, response.size());
}

}  // namespace

Gate::Gate(const ListenerOptions& options, const Key& secret, ListenerStats& stats)
    : options_(options),
      stats_(stats),
      secret_(secret),
      // Twice a poll's worth, so that a late poll loses none of the rate.
      exchange_rate_{static_cast<double>(options.handshakes_per_second),
                     2 * static_cast<double>(options.handshakes_per_poll)},
      per_source_(kSourceBuckets) {}

Cookie Gate::digest(const Address& address, Bytes message, std::int64_t purpose) const {
  std::array<std::byte, sizeof(Ip) + 2 + 8 + Noise::kOverhead> input{};
  Writer out(input);
  out.bytes(std::as_bytes(std::span(address.ip.octets)));
  out.put(address.port);
  out.put(purpose);
  out.bytes(message);
  return keyed_hash(secret_, out.written());
}

std::uint32_t Gate::source_of(const Ip& ip) const {
  // Anyone can have a whole /48.
  Address source{ip};
  if (!ip.is_v4()) std::fill(source.ip.octets.begin() + 6, source.ip.octets.end(), 0);
  const Cookie hash = digest(source, {}, kForSource);
  return Reader(hash).get<std::uint32_t>() % kSourceBuckets;
}

void Gate::on_initiation(const Path& path, const Initiation& initiation, Instant now,
                         DatagramSink& sink) {
  const auto hint = [&](Hint what, const Cookie& cookie = {}) {
    stats_.sent.handshakes += kHintBytes;
    send_hint(what, initiation.echo(), cookie, path, sink);
  };
  if (initiation.version != kProtocolVersion) return hint(Hint::wrong_version);
  if (!supports(initiation.suite, options_.connection)) return hint(Hint::use_chacha);

  const Cookie hash = digest(path.remote, initiation.message, kForFingerprint);
  const auto fingerprint = Reader(hash).get<std::uint64_t>();
  if (const auto known = responses_.find(fingerprint); known != responses_.end()) {
    if (known->second) send_response(*known->second, path, sink, stats_);
    return;
  }

  const std::int64_t period = now.time_since_epoch() / kCookiePeriod;
  const Cookie cookie = digest(path.remote, initiation.message, period);
  const bool proven = initiation.cookie != Cookie{} &&
                      (equal_in_constant_time(initiation.cookie, cookie) ||
                       equal_in_constant_time(initiation.cookie,
                                              digest(path.remote, initiation.message, period - 1)));
  // Unproven addresses never take more than a quarter of the places that a limit allows.
  const std::size_t places = std::min(options_.max_pending, options_.max_pending_per_address);
  if (!proven && (!without_cookie_.allows(1, kWithoutCookie, now) || pending() >= places / 4)) {
    ++stats_.cookies_sent;
    return hint(Hint::cookie, cookie);
  }

  const std::uint32_t source = source_of(path.remote.ip);
  // The last quarter goes one to an address, so that it takes hundreds to keep everyone else out.
  const std::size_t kept = per_source_[source] > 0 ? options_.max_pending / 4 : 0;
  if (pending() >= options_.max_pending - kept ||
      per_source_[source] >= options_.max_pending_per_address) {
    ++stats_.handshakes_deferred;
    return hint(Hint::busy);
  }
  if (!proven) without_cookie_.spend(1);
  ++per_source_[source];
  responses_.emplace(fingerprint, std::nullopt);
  queue_.push({path, initiation, {fingerprint, source}});
}

Instant Gate::next_deadline() const {
  return queue_.empty() ? kNever : exchanges_.allowed_at(1, exchange_rate_);
}

std::optional<Gate::Applicant> Gate::take(Instant now) {
  if (queue_.empty() || !exchanges_.take(1, exchange_rate_, now)) return std::nullopt;
  return queue_.pop();
}

void Gate::respond(const Applicant& applicant, const Response& response, DatagramSink& sink) {
  responses_[applicant.place.fingerprint] = response;
  send_response(response, applicant.path, sink, stats_);
}

void Gate::leave(Place place) {
  responses_.erase(place.fingerprint);
  --per_source_[place.source];
}

}  // namespace tickwire::transport
