#include "transport/dialer.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <utility>

#include "transport/handshake.h"
#include "transport/login_format.h"
#include "transport/session.h"
#include "transport/validate.h"

namespace tickwire {
namespace transport {
namespace {

constexpr Duration kRetryInterval = std::chrono::milliseconds(200);

class Caller final : public Dialer, private Host {
 public:
  Caller(const Address& server, const PublicKey& key, DialerOptions settings,
         const SecretSeed& seed, DialerEvents& handler)
      : Host(Side::client, settings.connection, seed, handler),
        key_(key),
        options_(std::move(settings)),
        events_(handler),
        session_(*this, 0, Path{server}) {
    login_timeout = options_.login_timeout;
  }

  /// False if the server's key is one with which no secret can be agreed.
  bool begin_handshake(Suite suite) {
    initiation_ = {.suite = suite};
    noise_.emplace(suite, initiation_.prologue(), key_.bytes);
    Writer out(initiation_.message);
    return noise_->write_first(PrivateKey(random.key()).secret_bytes(), {}, out);
  }

  void receive(Bytes datagram, Instant now, DatagramSink& sink) override {
    if (is_sealed(datagram)) return session_.on_datagram(session_.path(), datagram, now, sink);
    Reader in(datagram);
    const auto kind = in.get<Kind>();
    if (!session_.is_keying() || in.get<Echo>() != initiation_.echo()) return;
    if (kind == Kind::response) on_response(in.rest(), now, sink);
    if (kind == Kind::hint && datagram.size() == kHintBytes) on_hint(in, sink);
  }

  void prefetch() const override {
    tickwire::prefetch(static_cast<const Host*>(this));
    session_.prefetch_for_receiving();
    session_.prefetch_for_sending();
  }

  void poll(Instant now, DatagramSink& sink) override {
    if (session_.is_keying()) {
      if (give_up_at_ == kNever) give_up_at_ = now + options_.connect_timeout;
      if (now >= give_up_at_) {
        session_.close(failure(), {});
      } else if (now >= retry_at_) {
        retry_at_ = now + kRetryInterval;
        may_retry_early_ = true;
        initiation_.send(session_.path(), sink);
      }
    }
    if (session_.wake_at() <= now) session_.service(now, sink);
  }

  [[nodiscard]] Instant next_deadline() const override {
    return session_.is_keying() ? std::min(retry_at_, give_up_at_) : session_.wake_at();
  }

  [[nodiscard]] Connection& connection() override { return session_; }

 private:
  void on_response(Bytes message, Instant now, DatagramSink& sink);
  void on_hint(Reader& in, DatagramSink& sink);
  [[nodiscard]] CloseReason failure() const;
  void on_login(Session& session, Bytes message) override;
  void on_ended(Session& session, const CloseReason& reason) override {
    events_.on_closed(session, reason);
  }

  PublicKey key_;
  DialerOptions options_;
  DialerEvents& events_;
  Initiation initiation_;
  std::optional<Noise> noise_;
  Instant retry_at_ = kAtOnce;
  Instant give_up_at_ = kNever;
  /// Each timed retry earns one on a hint, so that hints cannot make the client flood.
  bool may_retry_early_ = false;
  Hint last_hint_ = Hint::none;
  std::vector<Lane> lanes_;
  Session session_;
};

void Caller::on_response(Bytes message, Instant now, DatagramSink& sink) {
  Noise attempt = *noise_;
  std::array<std::byte, sizeof(ConnectionId)> id{};
  if (!attempt.read_second(message, id)) return;
  noise_.reset();
  session_.start(initiation_.suite, attempt.split(), Reader(id).get<ConnectionId>(), now);

  session_.send_login(write_hello({options_.application, options_.credential}));
  session_.flush(now, sink);
}

// Anyone who saw the initiation can forge a hint, so none ends the attempt.
void Caller::on_hint(Reader& in, DatagramSink& sink) {
  const auto hint = in.get<Hint>();
  if (hint == Hint::cookie) {
    std::ranges::copy(in.rest(), initiation_.cookie.begin());
  } else if (hint == Hint::use_chacha && initiation_.suite != Suite::chacha) {
    begin_handshake(Suite::chacha);
  } else {
    last_hint_ = hint;
    return;
  }
  if (last_hint_ == Hint::none) last_hint_ = hint;
  if (std::exchange(may_retry_early_, false)) initiation_.send(session_.path(), sink);
}

CloseReason Caller::failure() const {
  const std::string server = session_.path().remote.to_string();
  const double waited = to_seconds(options_.connect_timeout);
  switch (last_hint_) {
    case Hint::wrong_key:
      return {CloseCode::wrong_key,
              absl::StrFormat("%s says that its key is not %s; give the client that server's "
                              "public key",
                              server,
                              key_.is_development() ? "the development key" : key_.to_string())};
    case Hint::wrong_version:
      return {CloseCode::protocol_error,
              absl::StrFormat("%s says that it does not speak protocol version %d; build both ends "
                              "with one version of Tickwire",
                              server, kProtocolVersion)};
    case Hint::busy:
      return {CloseCode::server_full,
              absl::StrFormat("%s had too many logins under way for %g s; try again later", server,
                              waited)};
    case Hint::none:
      return {CloseCode::no_answer,
              absl::StrFormat("nothing came from %s in %g s; check that a server runs there and "
                              "that UDP can reach it",
                              server, waited)};
    default:
      return {
          CloseCode::timed_out,
          absl::StrFormat("%s answered, but did not finish the handshake in %g s; try again later",
                          server, waited)};
  }
}

void Caller::on_login(Session& session, Bytes message) {
  std::optional<Welcome> welcome = read_welcome(message);
  if (!welcome) return session.close({CloseCode::protocol_error, "the welcome is malformed"}, {});
  lanes_ = std::move(welcome->lanes);
  session.open(lanes_, welcome->upstream);
  events_.on_connected(session, welcome->application);
}

}  // namespace
}  // namespace transport

absl::StatusOr<std::unique_ptr<Dialer>> Dialer::create(const Address& server, const PublicKey& key,
                                                       DialerOptions options,
                                                       const SecretSeed& seed,
                                                       DialerEvents& events) {
  using transport::Suite;
  if (absl::Status status = transport::validate(options); !status.ok()) return status;
  const Suite suite =
      transport::supports(Suite::aes, options.connection) ? Suite::aes : Suite::chacha;
  auto caller = std::make_unique<transport::Caller>(server, key, std::move(options), seed, events);
  if (!caller->begin_handshake(suite)) {
    return absl::InvalidArgumentError(key.to_string() +
                                      " is no server's key; use the one from `tickwire keygen`");
  }
  return std::unique_ptr<Dialer>(std::move(caller));
}

}  // namespace tickwire
