#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "endpoint/line.h"
#include "endpoint/loop.h"
#include "transport/dialer.h"

namespace tickwire::endpoint {

class Lookup;
class NameSocket;

/// A client's socket, and what is known of where its server is.
struct Route {
  /// Checks the address and opens a socket for it, unless one is given.
  static absl::StatusOr<Route> plan(const ConnectOptions& options);
  static absl::StatusOr<Route> plan(const ConnectOptions& options, std::unique_ptr<Socket> socket);

  std::unique_ptr<Socket> socket;
  /// Empty while a name has to be looked up.
  std::vector<Address> addresses;
  /// Part of `socket`, if a name has to be looked up.
  NameSocket* by_name = nullptr;
};

/// What every client does with its socket: it finds the server, drives a dialer and keeps the
/// channel informed. A derived class gets the events of state directly.
class Dialing : public Loop, protected DialerEvents {
 public:
  /// With no scheduler given, it has its own.
  Dialing(Route route, Scheduler* scheduler, ConnectOptions options);
  ~Dialing() override;

  /// Must succeed before the first turn.
  absl::Status start_dialing();
  /// Tells the server once, for a destructor.
  void hang_up();

  [[nodiscard]] const Channel& server() const { return channel_; }
  [[nodiscard]] Task<absl::Status> admitted(Duration timeout) const;

 protected:
  /// The server has admitted this client. A reason closes the connection before it opens.
  virtual std::optional<CloseReason> on_welcome(Bytes /*welcome*/) { return std::nullopt; }
  /// Once, when the channel has ended.
  virtual void on_end(const CloseReason& /*reason*/) {}

  void on_readable(Connection& connection) override;
  void take_in(Instant now) override;
  void send_out(Instant now) override;
  [[nodiscard]] Instant due() const override;
  [[nodiscard]] bool owes_farewell() const final { return line_->owes_farewell; }

 private:
  /// One of the server's addresses. Only the first to get keys goes on, and sends the credential.
  struct Attempt {
    std::unique_ptr<Dialer> dialer;
    Instant starts_at;
  };

  absl::Status add_attempts(const std::vector<Address>& addresses);
  void follow_lookup(Instant now);
  void race(Bytes datagram, Instant now);
  void finish(const CloseReason& reason);

  void on_connected(Connection& connection, Bytes welcome) final;
  void on_writable(Connection& connection, LaneId lane) final;
  void on_closed(Connection& connection, const CloseReason& reason) final;

  ConnectOptions options_;
  Route route_;
  std::shared_ptr<Line> line_ = std::make_shared<Line>();
  Channel channel_{line_};
  std::unique_ptr<Lookup> lookup_;
  Instant lookup_ends_at_ = kNever;
  std::vector<Attempt> attempts_;
  Dialer* winner_ = nullptr;
  Instant last_turn_{};
  /// The most telling failure of the attempts so far.
  std::optional<CloseReason> failure_;
  bool finished_ = false;
};

}  // namespace tickwire::endpoint
