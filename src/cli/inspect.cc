#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <ctime>
#include <iostream>
#include <nlohmann/json.hpp>
#include <tuple>

#include "cli/commands.h"
#include "cli/recorded_json.h"

namespace tickwire::cli {
namespace {

using recording::Reader;

constexpr Tick kEndOfTime{INT64_MAX};

/// One thing that a file's bytes went on.
struct Cost {
  /// A field has a type and a name, a call a name alone, and the rest say what they are.
  std::optional<std::size_t> type;
  std::string name;
  enum class Kind : std::uint8_t { field, call, other } kind = Kind::other;
  std::uint64_t bytes = 0;
};

/// What a pass through the whole file found.
struct Survey {
  absl::Status status;
  /// By type.
  std::vector<std::size_t> most;
  /// Dearest first. They add up to the file's size.
  std::vector<Cost> costs;
};

std::vector<Cost> costs_of(const Reader& reader) {
  const recording::Tally& tally = reader.decoded().tally;
  std::vector<Cost> costs;
  for (std::size_t type = 0; type < tally.types.size(); ++type) {
    const recording::Tally::Type& counts = tally.types[type];
    const std::span<const DescribedField> fields = reader.header().types[type].fields;
    for (std::size_t index = 0; index < fields.size(); ++index) {
      const auto readers = static_cast<std::size_t>(fields[index].readers);
      const RowFormat::Lanes lanes =
          reader.decoded().state.populations[type].sheets.at(readers).format.lanes_of(index);
      std::uint64_t bits = counts.field_bits[index];
      for (std::size_t lane = lanes.first; lane < lanes.end; ++lane)
        bits += counts.word_bits.at(readers)[lane];
      costs.push_back({type, fields[index].name, Cost::Kind::field, bits / 8});
    }
    costs.push_back({type, "spawns and despawns", Cost::Kind::other, counts.lifetime_bits / 8});
    costs.push_back({type, "owners and parents", Cost::Kind::other, counts.standing_bits / 8});
  }
  for (std::size_t call = 0; call < tally.calls.size(); ++call) {
    costs.push_back(
        {{}, reader.header().calls[call].name, Cost::Kind::call, tally.calls[call].bits / 8});
  }
  costs.push_back({.name = "snapshots for seeking", .bytes = reader.skipped_bytes()});
  std::uint64_t rest = reader.size();
  for (const Cost& cost : costs) rest -= std::min(rest, cost.bytes);
  costs.push_back({.name = "schema, framing and lists of changed rows", .bytes = rest});
  std::ranges::sort(costs, [](const Cost& a, const Cost& b) {
    return std::tie(b.bytes, a.type, a.name) < std::tie(a.bytes, b.type, b.name);
  });
  return costs;
}

Survey survey(Reader& reader) {
  Survey found{.most = std::vector<std::size_t>(reader.header().types.size())};
  found.status = reader.seek(reader.first_tick());
  for (absl::StatusOr<bool> more = found.status.ok(); more.value_or(false);) {
    for (std::size_t type = 0; type < found.most.size(); ++type)
      found.most[type] = std::max(found.most[type], reader.decoded().state.populations[type].live);
    more = reader.next(kEndOfTime);
    found.status = more.status();
  }
  found.status.Update(reader.check_ending());
  found.costs = costs_of(reader);
  return found;
}

double seconds_of(const Reader& reader) {
  return static_cast<double>(reader.last_tick() - reader.first_tick()) / reader.header().tick_rate;
}

double per_second(const Reader& reader, std::uint64_t amount) {
  return static_cast<double>(amount) /
         std::max(seconds_of(reader), 1.0 / reader.header().tick_rate);
}

std::string start_of(const Reader& reader) {
  const std::time_t time = reader.header().started.time_since_epoch().count();
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&time, &parts))};
}

const char* ending_of(const Reader& reader, const Survey& found) {
  if (!found.status.ok()) return "damaged";
  if (reader.ending() == Reader::Ending::cut_short) return "cut short";
  return reader.stop_reason().empty() ? "closed" : "stopped early";
}

void print_summary(const Reader& reader, const Survey& found) {
  const recording::Header& header = reader.header();
  const recording::Tally& tally = reader.decoded().tally;
  absl::PrintF("room     %s\n", quote(header.room.name));
  if (!header.room.details.empty()) absl::PrintF("details  %s\n", quote(header.room.details));
  absl::PrintF("started  %s\nticks    %d to %d at %d Hz, %.1f s\n", start_of(reader),
               count(reader.first_tick()), count(reader.last_tick()), header.tick_rate,
               seconds_of(reader));
  absl::PrintF("file     version %d, %d bytes, %.1f kB/s, %s%s\n", recording::kVersion,
               reader.size(), per_second(reader, reader.size()) / 1000, ending_of(reader, found),
               reader.stop_reason().empty() ? "" : ": " + quote(reader.stop_reason()));
  absl::PrintF("\n%10s %10s %10s  entity type\n", "spawned", "despawned", "at most");
  for (std::size_t type = 0; type < header.types.size(); ++type) {
    absl::PrintF("%10d %10d %10d  %s\n", tally.types[type].spawns, tally.types[type].despawns,
                 found.most[type], quote(header.types[type].name));
  }
  if (!header.calls.empty()) absl::PrintF("\n%10s  call\n", "made");
  for (std::size_t call = 0; call < header.calls.size(); ++call)
    absl::PrintF("%10d  %s\n", tally.calls[call].count, quote(header.calls[call].name));
}

void print_costs(const Reader& reader, const Survey& found) {
  absl::PrintF("\n%12s %10s %6s  spent on\n", "bytes", "a second", "share");
  for (const Cost& cost : found.costs) {
    if (cost.bytes == 0 && cost.kind == Cost::Kind::other) continue;
    absl::PrintF("%12d %10.1f %5.1f%%  %s%s%s\n", cost.bytes, per_second(reader, cost.bytes),
                 100 * static_cast<double>(cost.bytes) / static_cast<double>(reader.size()),
                 cost.type ? quote(reader.header().types[*cost.type].name) + " " : "",
                 cost.kind == Cost::Kind::call ? "call " : "",
                 cost.kind == Cost::Kind::other ? cost.name : quote(cost.name));
  }
}

Json summary_json(const Reader& reader, const Survey& found) {
  const recording::Header& header = reader.header();
  const recording::Tally& tally = reader.decoded().tally;
  Json json = {{"version", recording::kVersion},
               {"room", header.room.name},
               {"details", header.room.details},
               {"started", start_of(reader)},
               {"tick_rate", header.tick_rate},
               {"first_tick", reader.first_tick()},
               {"last_tick", reader.last_tick()},
               {"seconds", seconds_of(reader)},
               {"bytes", reader.size()},
               {"ending", ending_of(reader, found)},
               {"stop_reason", reader.stop_reason()},
               {"types", Json::array()},
               {"calls", Json::array()}};
  for (std::size_t type = 0; type < header.types.size(); ++type) {
    Json fields = Json::array();
    for (const DescribedField& field : header.types[type].fields)
      fields.push_back({{"name", field.name}, {"holds", recording::describe(field)}});
    json["types"].push_back({{"name", header.types[type].name},
                             {"fields", std::move(fields)},
                             {"spawned", tally.types[type].spawns},
                             {"despawned", tally.types[type].despawns},
                             {"at_most", found.most[type]}});
  }
  for (std::size_t call = 0; call < header.calls.size(); ++call)
    json["calls"].push_back({{"name", header.calls[call].name}, {"made", tally.calls[call].count}});
  return json;
}

// The two long lists are printed an item at a time, inside the summary's braces.
void print_document(const std::string& summary, const Reader& reader, const Survey& found) {
  static constexpr std::array kKeys = {"field", "call", "other"};
  std::cout << std::string_view(summary).substr(0, summary.size() - 1) << ",\n\"costs\":[";
  const char* lead = "\n";
  for (const Cost& cost : found.costs) {
    Json json = {{kKeys.at(static_cast<std::size_t>(cost.kind)), cost.name}, {"bytes", cost.bytes}};
    if (cost.type) json["type"] = reader.header().types[*cost.type].name;
    std::cout << std::exchange(lead, ",\n") << to_text(json);
  }
  std::cout << "],\n\"tick\":" << count(reader.tick()) << ",\n\"entities\":";
  RecordingPrinter(std::cout, reader).print_entities();
  std::cout << "}\n";
}

absl::Status print_json(Reader& reader, std::optional<Tick> at) {
  const Survey found = survey(reader);
  const std::string summary = to_text(summary_json(reader, found));
  if (absl::Status status = reader.seek(at.value_or(kEndOfTime)); !status.ok()) return status;
  print_document(summary, reader, found);
  return found.status;
}

absl::Status print_ticks(Reader& reader, Tick from, Tick to) {
  if (absl::Status status = reader.seek(from - 1); !status.ok()) return status;
  RecordingPrinter printer(std::cout, reader);
  if (reader.tick() >= from && reader.tick() <= to) {
    Commit first;
    reader.decoded().state.list_all(first, false);
    printer.print_changes(first);
  }
  absl::StatusOr<bool> more;
  while ((more = reader.next(to)).value_or(false) && std::cout)
    printer.print_changes(reader.decoded().changes);
  return more.ok() && to > reader.last_tick() ? reader.check_ending() : more.status();
}

absl::Status check_choices(const Arguments& arguments) {
  if (arguments.words.empty()) return absl::InvalidArgumentError("inspect needs a file");
  if (arguments.has("--changes") && arguments.has("--fields"))
    return absl::InvalidArgumentError("give --changes or --fields, not both");
  if (arguments.has("--at") && (!arguments.has("--json") || arguments.has("--changes")))
    return absl::InvalidArgumentError("--at goes with --json, and without --changes");
  if ((arguments.has("--from") || arguments.has("--to")) && !arguments.has("--changes"))
    return absl::InvalidArgumentError("--from and --to go with --changes");
  return absl::OkStatus();
}

absl::Status show(Reader& reader, const Arguments& arguments) {
  std::map<std::string, Tick> ticks;
  for (const std::string name : {"--at", "--from", "--to"}) {
    if (!arguments.has(name)) continue;
    std::int64_t number = -1;
    const bool read = absl::SimpleAtoi(arguments.options.at(name), &number);
    const Tick tick = ticks[name] = Tick{number};
    if (read && number >= 0 && (name == "--to" || tick <= reader.last_tick()) &&
        (name == "--from" || tick >= reader.first_tick())) {
      continue;
    }
    return absl::OutOfRangeError(absl::StrCat(name, " is ", quote(arguments.options.at(name)),
                                              ", and its ticks are ", count(reader.first_tick()),
                                              " to ", count(reader.last_tick())));
  }
  const auto given = [&](const std::string& name) {
    return ticks.contains(name) ? std::optional(ticks.at(name)) : std::nullopt;
  };
  if (arguments.has("--changes"))
    return print_ticks(reader, given("--from").value_or(Tick{}),
                       given("--to").value_or(kEndOfTime));
  if (arguments.has("--json")) return print_json(reader, given("--at"));
  const Survey found = survey(reader);
  print_summary(reader, found);
  if (arguments.has("--fields")) print_costs(reader, found);
  return found.status;
}

absl::Status open_and_show(const Arguments& arguments) {
  auto file = Reader::open_file(arguments.words[0]);
  if (!file.ok()) return file.status();
  const auto reader = Reader::open(*std::move(file));
  return reader.ok() ? show(**reader, arguments) : reader.status();
}

}  // namespace

absl::Status inspect(const Arguments& arguments) {
  if (absl::Status status = check_choices(arguments); !status.ok()) return status;
  absl::Status status = open_and_show(arguments);
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(quote(arguments.words[0]), ": ", status.message())};
}

}  // namespace tickwire::cli
