#include "tickwire/hosting/host.h"

#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <mutex>

#include "tickwire/hosting/probes.h"
#include "tickwire/hosting/signals.h"
#include "tickwire/io/socket.h"

namespace tickwire {
namespace {

LogLevel level_of(const absl::Status& fault) {
  const bool stops_work =
      absl::IsInternal(fault) || absl::IsUnknown(fault) || absl::IsDataLoss(fault);
  return stops_work ? LogLevel::error : LogLevel::warning;
}

// The server and Agones each promise one call at a time, but only among their own threads.
Reporter up_to(LogLevel most, Reporter reporter) {
  if (!reporter) reporter = report_to_stderr;
  return [most, report = std::make_shared<Reporter>(std::move(reporter)),
          mutex = std::make_shared<std::mutex>()](const absl::Status& fault) {
    if (level_of(fault) > most) return;
    const std::scoped_lock lock(*mutex);
    (*report)(fault);
  };
}

// Containers do not see each other's claims on CPUs, so several may choose the same.
bool in_a_container() {
  return std::getenv("KUBERNETES_SERVICE_HOST") != nullptr || ::access("/.dockerenv", F_OK) == 0 ||
         ::access("/run/.containerenv", F_OK) == 0;
}

absl::Status demand_tickets(HostOptions& options) {
  if (!options.ticket_key) {
    if (options.server.admit || !options.admit_without_tickets) return absl::OkStatus();
    options.server.admit = options.admit_without_tickets;
    const absl::StatusOr<Address> listen = resolve(options.server.listen);
    if (!listen.ok() || listen->ip.is_loopback()) return listen.status();
    return absl::FailedPreconditionError(absl::StrCat(
        quote(options.server.listen),
        " is not a loopback address, and without tickets this game lets anyone in under any name: "
        "give --ticket-key and --name"));
  }
  if (options.server.admit) {
    return absl::InvalidArgumentError(
        "a ticket key was given, and the program has an admission hook of its own: leave the key "
        "out and use a TicketGate inside that hook, or give the hook as admit_without_tickets");
  }
  if (options.name.empty()) {
    return absl::InvalidArgumentError("tickets name the server that they are for: give --name");
  }
  const auto gate = TicketGate::create(*options.ticket_key, {.server = options.name});
  if (gate.ok()) options.server.admit = *gate;
  return gate.status();
}

/// A server and what runs around it. The members end in the reverse of this order.
class Hosted {
 public:
  explicit Hosted(HostOptions options) : options_(std::move(options)) {
    options_.server.reporter = up_to(options_.log_level, std::move(options_.server.reporter));
  }

  absl::Status run(const Schema& schema, std::optional<Game> game) {
    absl::Status status = demand_tickets(options_);
    if (status.ok()) {
      status = keep(server_, game ? Server::start(schema, options_.server, *std::move(game))
                                  : Server::start(schema, options_.server));
    }
    if (!status.ok()) return status;
    status = surround();
    if (status.ok() && options_.on_start) status = options_.on_start(*server_, agones_.get());
    if (!status.ok()) return status;
    if (agones_ != nullptr && options_.agones->ready_at_start) agones_->ready();
    announce();
    status = server_->wait();
    if (status.ok()) inform("the server has ended");
    return status;
  }

  /// The game may use `Agones` until the server has ended.
  ~Hosted() {
    if (server_ == nullptr) return;
    server_->stop();
    server_->wait().IgnoreError();
  }

 private:
  template <typename T>
  static absl::Status keep(std::unique_ptr<T>& place, absl::StatusOr<std::unique_ptr<T>> made) {
    if (!made.ok()) return made.status();
    place = *std::move(made);
    return absl::OkStatus();
  }

  absl::Status surround() {
    absl::Status status;
    if (options_.drain_on_signal) {
      status = keep(signals_, DrainOnSignal::install({server_.get()}, options_.drain_limit));
    }
    if (status.ok() && !options_.admin.empty()) {
      status = keep(admin_, Admin::start(*server_, {options_.admin, options_.admin_token}));
      if (status.ok()) add_probes(*admin_, *server_, options_.stuck_after);
    }
    if (status.ok() && options_.agones && (options_.agones->port || Agones::detected())) {
      AgonesOptions agones = *options_.agones;
      agones.ready_at_start = false;
      agones.stuck_after = options_.stuck_after;
      agones.reporter = options_.server.reporter;
      status = keep(agones_, Agones::start(*server_, std::move(agones)));
    }
    return status;
  }

  void announce() const {
    const std::size_t shards = server_->shards().size();
    const std::string reason(server_->fallback_reason());
    inform(absl::StrCat("listening on ", server_->address().to_string(), " with ", shards,
                        shards == 1 ? " shard on " : " shards on ", std::string(server_->backend()),
                        reason.empty() ? "" : ", since " + reason));
    if (admin_ != nullptr) inform("the admin port is http://" + admin_->address().to_string());
  }

  void inform(const std::string& line) const {
    if (options_.log_level >= LogLevel::info) std::cerr << "tickwire: " + line + '\n';
  }

  HostOptions options_;
  std::unique_ptr<Server> server_;
  std::unique_ptr<DrainOnSignal> signals_;
  std::unique_ptr<Admin> admin_;
  std::unique_ptr<Agones> agones_;
};

}  // namespace

int host(int argc, const char* const* argv, const Schema& schema, std::optional<Game> game,
         HostOptions options) {
  const std::string path = argc > 0 ? argv[0] : "server";
  const std::string program = path.substr(path.rfind('/') + 1);
  const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  if (std::ranges::count(words, "--help") + std::ranges::count(words, "-h") > 0) {
    std::cout << describe_flags(program, options) << std::flush;
    return 0;
  }
  if (options.server.pin.cpus.empty() && in_a_container()) options.server.pin.enabled = false;
  absl::Status status;
  try {
    if (status = read_flags(words, options); !status.ok()) {
      std::cerr << program << ": " << status.message() << "\n--help lists the flags\n";
      return 2;
    }
    status = Hosted(std::move(options)).run(schema, std::move(game));
  } catch (...) {
    status = current_exception_status("starting the server");
  }
  if (!status.ok()) std::cerr << program << ": " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}

}  // namespace tickwire
