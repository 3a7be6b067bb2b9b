#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "tickwire/endpoint/key_file.h"
#include "tickwire/hosting/host.h"
#include "transport/format.h"
#include "transport/listener.h"

namespace tickwire {
namespace {

constexpr std::array kLevelNames{"off", "error", "warning", "info"};

using Setter = std::function<absl::Status(const std::string&)>;

absl::Status wanted(const std::string& text, absl::string_view what) {
  return absl::InvalidArgumentError(absl::StrCat(quote(text), " is not ", what));
}

/// Sets `target` to what `parse(text)` gives, unless that is an error.
template <typename Target, typename Parse>
Setter parsed_into(Target& target, Parse parse) {
  return [&target, parse](const std::string& text) {
    const auto value = parse(text);
    if (value.ok()) target = *value;
    return value.status();
  };
}

Setter text_into(std::string& target) {
  return parsed_into(target,
                     [](const std::string& text) { return absl::StatusOr<std::string>(text); });
}

template <typename Number>
Setter number_into(Number& target, Number least, Number most) {
  return parsed_into(target, [=](const std::string& text) -> absl::StatusOr<Number> {
    Number number = 0;
    if (absl::SimpleAtoi(text, &number) && number >= least && number <= most) return number;
    return wanted(text, absl::StrCat("a whole number from ", least, " to ", most));
  });
}

absl::StatusOr<Duration> parse_seconds(const std::string& text) {
  double seconds = 0;
  if (absl::SimpleAtod(text, &seconds) && seconds >= 0 && seconds <= 86'400) {
    return from_seconds(seconds);
  }
  return wanted(text, "a number of seconds from 0 to 86400");
}

absl::StatusOr<LogLevel> parse_level(const std::string& text) {
  const auto* const found = std::ranges::find(kLevelNames, absl::AsciiStrToLower(text));
  if (found == kLevelNames.end()) return wanted(text, "off, error, warning or info");
  return static_cast<LogLevel>(found - kLevelNames.begin());
}

absl::StatusOr<PinOptions> parse_cpus(const std::string& text) {
  PinOptions pin{.enabled = text != "none"};
  if (text == "none" || text == "auto") return pin;
  for (const absl::string_view word : absl::StrSplit(text, ',')) {
    if (!absl::SimpleAtoi(word, &pin.cpus.emplace_back())) {
      return wanted(text, "auto, none or a list such as 2,3");
    }
  }
  return pin;
}

/// A file of one line, for `load_key`.
struct TokenFile {
  static absl::StatusOr<TokenFile> parse(absl::string_view text) {
    absl::ConsumePrefix(&text, "\xEF\xBB\xBF");
    TokenFile file{std::string(absl::StripAsciiWhitespace(text))};
    if (file.token.empty()) return absl::InvalidArgumentError("it is empty");
    return file;
  }

  std::string token;
};

absl::StatusOr<std::string> load_token(const std::string& path) {
  const absl::StatusOr<TokenFile> file = load_key<TokenFile>(path);
  if (absl::IsNotFound(file.status()))
    return absl::NotFoundError("it names no readable file: give the token's file, not the token");
  if (!file.ok()) return file.status();
  return file->token;
}

std::string with_default(absl::string_view help, const absl::AlphaNum& value) {
  return value.size() == 0 ? std::string(help) : absl::StrCat(help, " (", value, ")");
}

std::vector<Flag> all_flags(HostOptions& options) {
  ServerOptions& server = options.server;
  std::vector<Flag> flags = {
      {"listen", "ADDRESS", with_default("The UDP address and port to listen on", server.listen),
       text_into(server.listen)},
      {"public-address", "ADDRESS",
       with_default("Where clients reach the server, if that differs", server.public_address),
       text_into(server.public_address)},
      {"key", "FILE", "The private key from `tickwire keygen`; needed beyond loopback",
       parsed_into(server.key, load_key<PrivateKey>)},
      {"shards", "N", with_default("Threads that run rooms, or 0 for each CPU", server.shards),
       number_into<int>(server.shards, 0, kAnyShard)},
      {"cpus", "LIST", "Pin them: auto, none, or a list such as 2,3 (none in a container)",
       parsed_into(server.pin, parse_cpus)},
      {"io", "NAME", "The back end: auto, uring or epoll",
       parsed_into(server.backend, parse_backend)},
      {"max-clients", "N", with_default("The most clients at a time", server.transport.max_clients),
       number_into<std::size_t>(server.transport.max_clients, 1, transport::kMaxClients)},
      {"admin", "ADDRESS", with_default("Serve probes and metrics over HTTP there", options.admin),
       text_into(options.admin)},
      {"admin-token-file", "FILE", "Holds the token that the admin port needs beyond loopback",
       parsed_into(options.admin_token, load_token)},
      {"log-level", "LEVEL",
       with_default("off, error, warning or info",
                    kLevelNames[static_cast<std::size_t>(options.log_level)]),
       parsed_into(options.log_level, parse_level)},
      {"ticket-key", "FILE", "Admit only clients with a ticket that this secret has signed",
       parsed_into(options.ticket_key, load_key<TicketKey>)},
      {"name", "NAME", with_default("The server that those tickets must name", options.name),
       text_into(options.name)},
  };
  if (options.drain_on_signal) {
    flags.push_back(
        {"drain-seconds", "N",
         with_default("How long rooms may go on after SIGTERM", to_seconds(options.drain_limit)),
         parsed_into(options.drain_limit, parse_seconds)});
  }
  // A flag of the program's takes the place of a standard one of the same name.
  for (const Flag& own : options.flags) {
    std::erase_if(flags, [&](const Flag& flag) { return flag.name == own.name; });
    flags.push_back(own);
  }
  return flags;
}

std::string variable_of(const Flag& flag) {
  return "TICKWIRE_" + absl::AsciiStrToUpper(absl::StrReplaceAll(flag.name, {{"-", "_"}}));
}

/// The text for each flag that `words` name.
absl::StatusOr<std::map<std::string, std::string>> split_words(std::span<const std::string> words,
                                                               std::span<const Flag> flags) {
  std::map<std::string, std::string> given;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::size_t equals = words[i].find('=');
    const std::string head = words[i].substr(0, equals);
    const auto flag = std::ranges::find_if(flags, [&](const Flag& each) {
      return absl::StrReplaceAll(head, {{"_", "-"}}) ==
             "--" + absl::StrReplaceAll(each.name, {{"_", "-"}});
    });
    if (flag == flags.end()) {
      // A stray word may be a secret.
      return absl::InvalidArgumentError(head.starts_with('-')
                                            ? "there is no flag " + quote(head)
                                            : absl::StrCat("word ", i + 1, " is no flag"));
    }
    if (equals != std::string::npos) {
      given[flag->name] = words[i].substr(equals + 1);
    } else if (++i < words.size() && !words[i].starts_with("--")) {
      given[flag->name] = words[i];
    } else {
      return absl::InvalidArgumentError(absl::StrCat("--", flag->name, " needs a value"));
    }
  }
  return given;
}

}  // namespace

absl::Status read_flags(std::span<const std::string> words, HostOptions& options) {
  const std::vector<Flag> flags = all_flags(options);
  const auto given = split_words(words, flags);
  if (!given.ok()) return given.status();
  for (const Flag& flag : flags) {
    const bool on_command_line = given->contains(flag.name);
    const std::string source = on_command_line ? "--" + flag.name : variable_of(flag);
    // A file of variables that was saved on Windows leaves a carriage return on each.
    const std::string text = on_command_line
                                 ? given->at(flag.name)
                                 : std::string(absl::StripAsciiWhitespace(
                                       absl::NullSafeStringView(std::getenv(source.c_str()))));
    if (!on_command_line && text.empty()) continue;
    if (const absl::Status status = flag.set(text); !status.ok()) {
      return absl::InvalidArgumentError(absl::StrCat(source, ": ", status.message()));
    }
  }
  return absl::OkStatus();
}

std::string describe_flags(std::string_view program, const HostOptions& options) {
  HostOptions defaults = options;
  std::string text = "usage: " + std::string(program) + " [FLAGS]\n\n";
  for (const Flag& flag : all_flags(defaults)) {
    absl::StrAppendFormat(&text, "  %-26s %s\n      %s\n", "--" + flag.name + " " + flag.value,
                          variable_of(flag), flag.help);
  }
  return text + "  --help\n\nA flag overrides the environment variable that stands beside it.\n";
}

}  // namespace tickwire
