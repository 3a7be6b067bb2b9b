#include "record/header.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "schema/description.h"
#include "schema/items.h"
#include "tickwire/world/world.h"
#include "wire/exactly.h"
#include "wire/quantise.h"
#include "world/letter.h"

namespace tickwire::recording {
namespace {

/// A 4 by 4 matrix.
constexpr std::size_t kMaxNumbersInField = 16;
/// The year 9999.
constexpr std::uint64_t kLatestStart = 253'402'300'799;

void append_text(Buffer& out, std::string_view text) {
  append_varint(out, text.size());
  append_bytes(out, bytes_in(text));
}

std::string read_text(BitReader& in) { return text_in(in.take(in.read_varint())); }

void append_outline(Buffer& out, const Outline& outline) {
  append_varint(out, outline.size());
  for (const std::string& number : outline) append_text(out, number);
}

Outline read_outline(BitReader& in) {
  Outline outline;
  for (std::size_t left = read_count(in); left > 0 && !in.failed(); --left)
    outline.push_back(read_text(in));
  return outline;
}

/// The file's own words, escaped unless they are plain.
std::string plain(const std::string& words) {
  return quote(words).size() == words.size() + 2 ? words : quote(words);
}

void append_field(Buffer& out, const DescribedField& field) {
  append_text(out, field.name);
  detail::append_numbers(out, field.kind, field.readers, field.size, field.count);
  const std::array reals = {field.step, field.rotation_step, field.range.low, field.range.high};
  append_bytes(out, std::as_bytes(std::span(reals)));
  if (!field.varies()) return;
  detail::append_numbers(out, field.nullable);
  append_text(out, field.key);
  append_varint(out, field.key_size);
  append_text(out, field.item);
  append_outline(out, field.outline);
}

bool is_sound(const DescribedField& field) {
  if (!Quantiser<float>::accepts(field.step) || !Quantiser<float>::accepts(field.rotation_step) ||
      !(field.range.low <= field.range.high)) {
    return false;
  }
  if (field.kind > FieldKind::real) return field.count == 1 && (field.varies() || field.size == 0);
  return field.count > 0 && std::has_single_bit(field.size) &&
         field.size <= (field.kind == FieldKind::boolean ? 1U : 8U) &&
         field.size >= (field.kind == FieldKind::real ? 4U : 1U);
}

DescribedField read_field(BitReader& in) {
  const auto real = [&] { return std::bit_cast<double>(in.read_wide(64)); };
  DescribedField field{
      .name = read_text(in),
      .kind = static_cast<FieldKind>(read_up_to(in, static_cast<unsigned>(FieldKind::keyed))),
      .readers = static_cast<Readers>(read_up_to(in, 1)),
      .size = read_up_to(in, kMaxFrameBytes),
      .count = read_up_to(in, kMaxNumbersInField),
      .step = real(),
      .rotation_step = real(),
      .range = {real(), real()}};
  if (field.varies()) {
    field.nullable = read_up_to(in, 1) != 0;
    field.key = read_text(in);
    field.key_size = read_up_to(in, kMaxFrameBytes);
    field.item = read_text(in);
    field.outline = read_outline(in);
  }
  if (!is_sound(field)) in.fail();
  return field;
}

/// A file need not say that an object may be null.
bool is_same_field(DescribedField recorded, const DescribedField& own) {
  recorded.nullable |= recorded.item == "object" && own.nullable;
  return recorded == own;
}

/// The error for the first items of two lists that are not `same`, or OK.
template <typename T, typename Same, typename Describe>
absl::Status compare(const std::vector<T>& recorded, const std::vector<T>& own, Same same,
                     Describe describe, const std::string& nothing) {
  const auto [theirs, ours] = std::ranges::mismatch(recorded, own, same);
  if (theirs == recorded.end() && ours == own.end()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("it was made with another schema: the recording has ",
                   theirs == recorded.end() ? nothing : describe(*theirs), ", where this game has ",
                   ours == own.end() ? nothing : describe(*ours)));
}

}  // namespace

std::string describe(const DescribedField& field) {
  std::string text = name_of_kind(field.kind);
  const auto note = [&](bool applies, const auto&... parts) {
    if (applies) absl::StrAppend(&text, parts...);
  };
  note(field.kind != FieldKind::boolean && field.kind <= FieldKind::real, 8 * field.size);
  note(field.count > 1, " x ", field.count);
  note(field.varies(), " of ");
  note(!field.key.empty(), plain(field.key), " (", field.key_size, " B) to ");
  note(field.varies(), field.nullable ? "optional " : "", plain(field.item), " (", field.size,
       " B)", plain(text_of(field.outline)));
  note(field.step != 0, ", precision ", exactly(field.step));
  note(field.rotation_step != 0, ", rotation precision ", exactly(field.rotation_step));
  note(field.range.declared(), ", range ", exactly(field.range.low), " to ",
       exactly(field.range.high));
  note(field.readers == Readers::owner, ", owner_reads");
  return text;
}

Header Header::of(const Schema& schema) {
  Header header;
  const std::span<const EntityType> all = schema.entity_types();
  for (const EntityType& type : all) {
    header.types.push_back({.name = type.name});
    for (const Field& field : type.fields)
      header.types.back().fields.push_back(DescribedField::of(field));
  }
  for (const CallType& call : schema.call_types()) {
    const auto target = std::ranges::find(all, call.target, &EntityType::value);
    RecordedCall& entry = header.calls.emplace_back();
    entry.name = call.name;
    entry.target = target == all.end() ? 0 : static_cast<std::size_t>(target - all.begin()) + 1;
    entry.default_size = default_size(*call.message, {&entry.outline});
  }
  return header;
}

void Header::append_to(Buffer& out) const {
  append_bytes(out, marker);
  detail::append_numbers(out, tick_rate,
                         std::clamp<std::int64_t>(started.time_since_epoch().count(), 0,
                                                  static_cast<std::int64_t>(kLatestStart)));
  append_text(out, room.name);
  append_text(out, room.details);
  append_varint(out, types.size());
  for (const RecordedType& type : types) {
    append_text(out, type.name);
    append_varint(out, type.fields.size());
    for (const DescribedField& field : type.fields) append_field(out, field);
  }
  append_varint(out, calls.size());
  for (const RecordedCall& call : calls) {
    append_text(out, call.name);
    detail::append_numbers(out, call.target, call.default_size);
    append_outline(out, call.outline);
  }
}

std::optional<Header> Header::read(Bytes body) {
  BitReader in(body);
  Header header;
  std::ranges::copy(in.take(header.marker.size()), header.marker.begin());
  header.tick_rate = static_cast<int>(read_up_to(in, kMaxTickRate));
  header.started += std::chrono::seconds(static_cast<std::int64_t>(read_up_to(in, kLatestStart)));
  header.room = {.name = read_text(in), .details = read_text(in)};
  header.types.resize(read_count(in, kMaxEntityTypes));
  for (RecordedType& type : header.types) {
    type.name = read_text(in);
    for (std::size_t left = read_count(in); left > 0 && !in.failed(); --left)
      type.fields.push_back(read_field(in));
  }
  header.calls.resize(read_count(in, kMaxCallTypes));
  for (RecordedCall& call : header.calls) {
    call = {read_text(in), read_up_to(in, header.types.size()), read_up_to(in, kMaxFrameBytes),
            read_outline(in)};
  }
  if (in.failed() || in.bits_left() != 0 || header.tick_rate == 0) return std::nullopt;
  return header;
}

absl::Status Header::check(const Schema& schema) const {
  const Header own = of(schema);
  absl::Status status = compare(
      types, own.types, [](const auto& a, const auto& b) { return a.name == b.name; },
      [](const RecordedType& type) { return "entity type " + quote(type.name); },
      "no further entity type");
  for (std::size_t i = 0; status.ok() && i < types.size(); ++i) {
    const std::string of_type = " of entity type " + quote(types[i].name);
    const auto name = [&](const DescribedField& field) {
      return absl::StrCat("field ", quote(field.name), of_type, " (", describe(field), ")");
    };
    status = compare(types[i].fields, own.types[i].fields, is_same_field, name,
                     "no further field" + of_type);
  }
  if (!status.ok()) return status;
  const auto name = [&](const RecordedCall& call) {
    return absl::StrCat("call ", quote(call.name), " (", call.default_size, " B by default",
                        plain(text_of(call.outline)),
                        call.target == 0 ? "" : ", on " + quote(types[call.target - 1].name), ")");
  };
  return compare(calls, own.calls, std::equal_to(), name, "no further call");
}

}  // namespace tickwire::recording
