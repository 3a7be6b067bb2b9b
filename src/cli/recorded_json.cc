#include "cli/recorded_json.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include <nlohmann/json.hpp>

namespace tickwire::cli {
namespace {

using recording::Seat;

std::string json_string(std::string_view text) {
  const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  return std::ranges::all_of(text, plain) ? '"' + std::string(text) + '"' : to_text(text);
}

constexpr Notation kJson{.open = "[",
                         .comma = ",",
                         .close = "]",
                         .null = "null",
                         .around_specials = "\"",
                         .after_whole = ".0",
                         .quote = json_string};

void print_fixed(std::string& out, const FieldShape& shape, const std::byte* at) {
  constexpr FieldShape kRotation{FieldKind::real, sizeof(float), 4};
  if (shape.kind != FieldKind::pose)
    return print_numbers(out, at, shape.kind == FieldKind::rotation ? kRotation : shape, kJson);
  out += R"({"position":)";
  print_numbers(out, at + offsetof(Pose, position), {FieldKind::real, sizeof(float), 3}, kJson);
  out += R"(,"rotation":)";
  print_numbers(out, at + offsetof(Pose, rotation), kRotation, kJson);
  out += R"(,"teleports":)";
  print_numbers(out, at + offsetof(Pose, teleports), {FieldKind::unsigned_integer, 2}, kJson);
  out += '}';
}

std::string hex_of(Bytes bytes) { return absl::BytesToHexString(recording::text_in(bytes)); }

/// A map is an array of pairs, since its keys need not be text.
void print_collection(std::string& out, const ItemPrinter& items, bool pairs, BitInputArchive& ar) {
  out += '[';
  for (std::size_t i = 0, end = recording::read_count(ar.bits()); i < end; ++i) {
    if (ar.bits().failed()) return;
    if (i > 0) out += ',';
    if (pairs) {
      out += '[';
      items.print_key(out, ar);
      out += ',';
    }
    items.print_item(out, ar);
    if (pairs) out += ']';
  }
  out += ']';
}

void print_varying(std::string& out, const DescribedField& field, const ItemPrinter& items,
                   Bytes bytes) {
  if (bytes.empty()) {
    out += kJson.null;
    return;
  }
  const std::size_t start = out.size();
  BitInputArchive ar(bytes);
  if (bytes.size() > 2 * kMaxValueBytes) ar.bits().fail();
  field.kind == FieldKind::whole ? items.print_item(out, ar)
                                 : print_collection(out, items, !field.key.empty(), ar);
  if (!ar.bits().failed() && ar.bits().bits_left() == 0) return;
  out.resize(start);
  absl::StrAppend(&out, R"({"hex":")", hex_of(bytes), R"("})");
}

constexpr std::uint32_t kNoField = UINT32_MAX;

/// In order, each seat and field that changed. `kNoField` stands for an owner or a parent.
std::vector<std::pair<Seat, std::uint32_t>> changed_in(const recording::Population& population,
                                                       const Commit::Changes& changes) {
  std::vector<std::pair<Seat, std::uint32_t>> found;
  for (std::size_t readers = 0; readers < changes.rows.size(); ++readers) {
    const recording::Sheet& sheet = population.sheets[readers];
    for (const Seat seat : changes.rows[readers].seats) {
      const wire::Block* trend = &sheet.trends[static_cast<std::size_t>(seat) * sheet.blocks];
      for (std::uint32_t field = 0; field < population.type.fields.size(); ++field) {
        auto [lane, end] = sheet.format.lanes_of(field);
        while (lane < end && RowFormat::lane_of(trend, lane) == 0) ++lane;
        if (lane < end) found.emplace_back(seat, field);
      }
    }
  }
  for (const Commit::Standing& each : changes.standings) found.emplace_back(each.seat, kNoField);
  for (const auto& each : changes.invalidations) found.emplace_back(each.seat, each.field);
  for (const Commit::Value& each : changes.values) found.emplace_back(each.seat, each.field);
  if (!std::ranges::is_sorted(found)) std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

Json call_json(const recording::Header& header, const Commit& changes, const Commit::Call& call) {
  static constexpr std::array kRoutes = {"server", "writer", "peers", "everyone", "others"};
  Json json = {{"call", header.calls[call.type].name},
               {"to", kRoutes.at(static_cast<std::size_t>(call.route))},
               {"caller", call.caller},
               {"message", {{"hex", hex_of(changes.bytes_of(call.message))}}}};
  if (call.target != EntityId{}) json["target"] = call.target;
  for (const PeerId peer : changes.peers_of(call)) json["peers"].push_back(peer);
  return json;
}

}  // namespace

std::string to_text(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

RecordingPrinter::RecordingPrinter(std::ostream& out, const recording::Reader& reader)
    : out_(out), reader_(reader) {
  for (const recording::RecordedType& recorded : reader.header().types) {
    Type type{reader.decoded().state.populations[types_.size()], recorded.fields,
              json_string(recorded.name)};
    for (const DescribedField& field : recorded.fields) {
      type.all_fields.push_back(static_cast<std::uint32_t>(type.items.size()));
      type.field_names.push_back(json_string(field.name) + ':');
      type.items.emplace_back(field, kJson);
    }
    struct_.resize(std::max(struct_.size(), type.population.struct_bytes));
    types_.push_back(std::move(type));
  }
}

void RecordingPrinter::flush() {
  out_ << text_;
  text_.clear();
}

void RecordingPrinter::begin_item(const char* gap) {
  constexpr std::size_t kEnough = std::size_t{64} << 10U;
  if (!text_.ends_with('[')) text_ += ',';
  if (text_.size() >= kEnough) flush();
  text_ += gap;
}

void RecordingPrinter::open_entity(const Type& type, Seat seat) {
  absl::StrAppend(&text_, R"({"id":)",
                  static_cast<std::uint64_t>(type.population.entities[seat].id), R"(,"type":)",
                  type.name);
}

void RecordingPrinter::print_entity(const Type& type, Seat seat,
                                    std::span<const std::uint32_t> fields) {
  const recording::Entity& entity = type.population.entities[seat];
  for (const recording::Sheet& sheet : type.population.sheets) {
    const wire::Block* row = sheet.row(seat);
    std::byte* value = struct_.data();
    sheet.format.dequantise({&row, 1}, &value);
  }
  open_entity(type, seat);
  text_ += R"(,"fields":{)";
  for (const std::uint32_t index : fields) {
    if (index != fields.front()) text_ += ',';
    text_ += type.field_names[index];
    if (const Field& field = type.population.type.fields[index]; field.shape.varies()) {
      print_varying(text_, type.fields[index], type.items[index], entity.value(index));
    } else {
      print_fixed(text_, field.shape, struct_.data() + field.offset);
    }
  }
  text_ += '}';
  const Commit::Standing& standing = entity.standing;
  if (standing.owner != PeerId{})
    absl::StrAppend(&text_, R"(,"owner":)", static_cast<std::uint64_t>(standing.owner));
  if (standing.parent != EntityId{})
    absl::StrAppend(&text_, R"(,"parent":)", static_cast<std::uint64_t>(standing.parent));
  if (standing.player) text_ += R"(,"player":true)";
  if (standing.active_side == ActiveSide::owner) text_ += R"(,"active_side":"owner")";
  text_ += '}';
}

void RecordingPrinter::print_entities() {
  text_ = '[';
  for (const Type& type : types_) {
    for (std::uint32_t seat = 0; seat < type.population.entities.size(); ++seat) {
      if (!type.population.holds(Seat{seat})) continue;
      begin_item("\n");
      print_entity(type, Seat{seat}, type.all_fields);
    }
  }
  text_ += ']';
  flush();
}

void RecordingPrinter::print_changed(const Type& type, const Commit::Changes& changes) {
  std::vector<Seat> spawned(changes.spawns.size());
  std::ranges::transform(changes.spawns, spawned.begin(), &Commit::Spawn::seat);
  std::ranges::sort(spawned);
  const auto changed = changed_in(type.population, changes);
  std::vector<std::uint32_t> fields;
  for (auto each = changed.begin(); each != changed.end();) {
    const Seat seat = each->first;
    for (fields.clear(); each != changed.end() && each->first == seat; ++each) {
      if (each->second != kNoField) fields.push_back(each->second);
    }
    if (std::ranges::binary_search(spawned, seat)) continue;
    begin_item();
    print_entity(type, seat, fields);
  }
}

void RecordingPrinter::print_changes(const Commit& changes) {
  if (changes.calls.empty() && std::ranges::all_of(changes.types, &Commit::Changes::empty)) return;
  absl::StrAppend(&text_, R"({"tick":)", count(reader_.tick()), R"(,"spawned":[)");
  for (std::size_t type = 0; type < types_.size(); ++type) {
    for (const Commit::Spawn& each : changes.types[type].spawns) {
      begin_item();
      print_entity(types_[type], each.seat, types_[type].all_fields);
    }
  }
  text_ += R"(],"changed":[)";
  for (std::size_t type = 0; type < types_.size(); ++type)
    print_changed(types_[type], changes.types[type]);
  text_ += R"(],"despawned":[)";
  for (std::size_t type = 0; type < types_.size(); ++type) {
    for (const Seat seat : changes.types[type].despawns) {
      begin_item();
      open_entity(types_[type], seat);
      text_ += '}';
    }
  }
  text_ += R"(],"calls":[)";
  for (const Commit::Call& call : changes.calls) {
    begin_item();
    text_ += to_text(call_json(reader_.header(), changes, call));
  }
  text_ += "]}\n";
  flush();
}

}  // namespace tickwire::cli
