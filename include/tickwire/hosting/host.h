#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tickwire/hosting/agones.h"
#include "tickwire/shard/server.h"
#include "tickwire/ticket/ticket.h"

namespace tickwire {

/// Each level takes in those before it.
enum class LogLevel : std::uint8_t {
  off,
  /// Exceptions, and other faults that stop some work.
  error,
  /// Overruns, clamped values, a sidecar that does not answer.
  warning,
  /// Where the server listens, and that it has ended.
  info,
};

/// `--match-length 5` on the command line, or else `TICKWIRE_MATCH_LENGTH=5` in the environment.
struct Flag {
  /// Without the dashes in front.
  std::string name;
  /// For `--help`: a word for the value, and what the flag does.
  std::string value;
  std::string help;
  /// An error says what is wrong with the text. The flag's name is put before it.
  std::function<absl::Status(const std::string& text)> set;
};

/// What the program sets here are the defaults, which the environment and then flags override.
struct HostOptions {
  ServerOptions server;
  /// The address of the admin port, which has `/healthz` and `/readyz`. Empty is none.
  std::string admin;
  std::string admin_token;
  /// Faults go to `server.reporter`, and `info` to standard error.
  LogLevel log_level = LogLevel::info;

  /// Has SIGTERM and SIGINT drain the server. Without it no signal is touched.
  bool drain_on_signal = false;
  /// With `server.shutdown_timeout`, this is within the 30 s that Kubernetes allows by default.
  Duration drain_limit = std::chrono::seconds(15);
  /// A shard that takes longer over one turn fails `/healthz`, and the reports to Agones.
  Duration stuck_after = std::chrono::seconds(5);

  /// With a key, only a ticket for `name` lets a client in. `server.admit` must then be empty.
  std::optional<TicketKey> ticket_key;
  std::string name;
  /// For development: the hook while there is no ticket key and no `server.admit`. The server then
  /// refuses to listen beyond loopback.
  AdmissionHook admit_without_tickets;

  /// Used if a port is given or `Agones::detected()`. Its `stuck_after` and `reporter` are replaced
  /// by those above. Empty never speaks to Agones.
  std::optional<AgonesOptions> agones = AgonesOptions{};

  /// The program's own flags.
  std::vector<Flag> flags;
  /// Runs once the server listens, and before Agones is told so. `Agones` is null outside a fleet.
  /// Both last until `host` returns. An error ends the program.
  std::function<absl::Status(Server&, Agones*)> on_start;
};

/// Applies the environment and then `words`, which lack the program's name. The error names the
/// flag or variable at fault.
absl::Status read_flags(std::span<const std::string> words, HostOptions& options);

/// The text of `--help`, with the values in `options` as the defaults.
std::string describe_flags(std::string_view program, const HostOptions& options);

/// A server's whole `main`: reads the flags, serves, and returns the exit status. That is 0 after
/// `--help`, a stop or a drain; 2 for a faulty flag; and 1 for any other fault.
int host(int argc, const char* const* argv, const Schema& schema, std::optional<Game> game,
         HostOptions options = {});

}  // namespace tickwire
