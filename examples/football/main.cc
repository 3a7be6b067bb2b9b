// Football with teams, a predicted ball, a score, spectators, rejoining and bots.

#include <tickwire/hosting.h>

#include <iostream>

#include "check.h"
#include "referee.h"
#include "screen.h"

namespace football {
namespace {

constexpr const char* kUsage = R"(usage:
  football                  Play a match with no window, in virtual time, and check it.
  football local            Play in a window, against a server and five bots in this process.
  football serve [FLAGS]    Run a dedicated server. --help lists the flags.
  football play|watch|bot NAME [ADDRESS [PUBLIC-KEY-FILE]]
                            Join a server. Where it asks for tickets, NAME is the ticket.)";

void serve(tw::World& world) { world.add<Referee>(); }

absl::Status play_locally() {
  const auto server =
      tw::Server::start(make_schema(), {.listen = "127.0.0.1:0", .admit = admit_by_name}, serve)
          .value();
  const auto connect = [&](const char* name, std::optional<tw::Link> link) {
    return tw::Client::connect(
               make_schema(),
               {.server = server->public_address(), .credential = name, .link = link})
        .value();
  };
  std::vector<Guest> bots;
  for (const char* name : {"bot 1", "bot 2", "bot 3", "bot 4", "bot 5"})
    bots.emplace_back(connect(name, {}), Role::bot);
  return run_window({connect("you", tw::Link::mobile()), Role::human}, bots);
}

/// `words` are a name, and perhaps an address and a key file.
absl::Status join(Role role, std::span<const std::string> words) {
  tw::ClientOptions options{.credential = words[0]};
  if (words.size() > 1) options.server = words[1];
  if (words.size() > 2) {
    const auto key = tw::load_key<tw::PublicKey>(words[2]);
    if (!key.ok()) return key.status();
    options.key = *key;
  }
  auto client = tw::Client::connect(make_schema(), options);
  if (!client.ok()) return client.status();
  const Guest guest(*std::move(client), role);
  if (role != Role::bot) return run_window(guest, {});
  while (guest.client->status().ok()) guest.client->poll_until(tw::kNever);
  return guest.client->status();
}

absl::Status run(std::span<const std::string> words) {
  if (words.empty()) {
    check_match();
    return absl::OkStatus();
  }
  if (words.size() == 1 && words[0] == "local") return play_locally();
  if (words.size() >= 2 && words.size() <= 4) {
    if (words[0] == "play") return join(Role::human, words.subspan(1));
    if (words[0] == "watch") return join(Role::spectator, words.subspan(1));
    if (words[0] == "bot") return join(Role::bot, words.subspan(1));
  }
  return absl::InvalidArgumentError(kUsage);
}

}  // namespace
}  // namespace football

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (!words.empty() && words[0] == "serve") {
    return tickwire::host(
        argc - 1, argv + 1, football::make_schema(), football::serve,
        {.drain_on_signal = true, .admit_without_tickets = football::admit_by_name});
  }
  const absl::Status end = football::run(words);
  if (!end.ok()) std::cerr << end.message() << '\n';
  return end.ok() ? 0 : 1;
} catch (const std::exception& fault) {
  std::cerr << fault.what() << '\n';
  return 1;
}
