#include "schema/description.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "schema/items.h"
#include "wire/exactly.h"

namespace tickwire {
namespace {

constexpr std::string_view kDifferenceLead = "the schemas differ at entry ";

/// FNV-1a. It catches mistakes, and does not have to resist a forger.
std::uint64_t digest_of(std::string_view text, std::uint64_t digest = 0xcbf29ce484222325U) {
  for (const char letter : text)
    digest = (digest ^ static_cast<unsigned char>(letter)) * 0x100000001b3U;
  return digest;
}

/// `quote` cuts a long name short, and names that differ after the cut must still differ.
std::string name_of(const std::string& name) {
  const std::string quoted = quote(name);
  return quoted.size() == name.size() + 2 ? quoted : absl::StrCat(quoted, "#", digest_of(name));
}

std::string shape_of(const Field& field) {
  const FieldShape& shape = field.shape;
  std::string text = name_of_kind(shape.kind);
  if (shape.varies()) {
    if (shape.codec->key_name != nullptr) {
      absl::StrAppend(&text, " of ", shape.codec->key_name, " to ", shape.codec->item_name);
    } else {
      absl::StrAppend(&text, " of ", shape.codec->item_name);
    }
    std::vector<std::string> outline;
    const std::size_t size = sample_size(field, {&outline, true}).value_or(0);
    absl::StrAppend(&text, " with a default item of ", size, " bytes");
    // The name and the size say all there is about any other item.
    if (std::string_view(shape.codec->item_name) == "object") text += text_of(outline);
  } else if (shape.kind != FieldKind::boolean && shape.kind <= FieldKind::real) {
    absl::StrAppend(&text, 8 * shape.size);
  }
  if (shape.count > 1) absl::StrAppend(&text, " x ", shape.count);
  return text;
}

std::string line_of(const EntityType& type, const Field& field) {
  const FieldOptions& options = field.options;
  std::string text = absl::StrCat("field ", name_of(field.name), " of entity type ",
                                  name_of(type.name), " (", shape_of(field));
  const auto note = [&](bool applies, const auto&... parts) {
    if (applies) absl::StrAppend(&text, ", ", parts...);
  };
  note(options.step != 0, "precision ", exactly(options.step));
  note(options.rotation_step != 0, "rotation precision ", exactly(options.rotation_step));
  note(options.range.declared(), "range ", exactly(options.range.low), " to ",
       exactly(options.range.high));
  note(options.detection == Detection::manual, "manual");
  note(options.readers == Readers::owner, "owner_reads");
  note(options.writer == Writer::owner, "owner_writes");
  note(options.writer == Writer::server, "server_writes");
  return text + ")";
}

std::string shape_of(const detail::MessageType& type) {
  std::vector<std::string> outline;
  const std::size_t size = default_size(type, {&outline, true});
  return absl::StrCat(size, " bytes by default", text_of(outline));
}

std::string line_of(const CallType& call, std::span<const EntityType> types) {
  static constexpr std::array kPlaces = {"the active side", "the server", "the owner",
                                         "everyone",        "others",     "chosen peers"};
  std::string text = absl::StrCat("call ", name_of(call.name), " (", shape_of(*call.message),
                                  ", to ", kPlaces.at(static_cast<std::size_t>(call.options.to)));
  if (call.target != nullptr) {
    absl::StrAppend(&text, ", on ",
                    name_of(std::ranges::find(types, call.target, &EntityType::value)->name));
  }
  if (call.reply != nullptr) absl::StrAppend(&text, ", reply of ", shape_of(*call.reply));
  return text + (call.options.delivery == FieldDelivery::reliable ? ")" : ", unreliable)");
}

std::string line_or_end(const Schema& schema, std::size_t index) {
  const std::vector<std::string> lines = schema.describe();
  return index < lines.size() ? lines[index] : "nothing more";
}

}  // namespace

const char* name_of_kind(FieldKind kind) {
  static constexpr std::array kKinds = {"bool",  "int",        "uint",
                                        "float", "quaternion", "pose",
                                        "value", "sequence",   "keyed collection"};
  return kKinds.at(static_cast<std::size_t>(kind));
}

std::string text_of(std::span<const std::string> outline) {
  constexpr std::size_t kMostShown = 4;
  if (outline.empty()) return {};
  const auto shown = outline.first(std::min(outline.size(), kMostShown));
  std::string text = " [" + absl::StrJoin(shown, ", ");
  if (shown.size() < outline.size())
    absl::StrAppend(&text, " #", digest_of(absl::StrJoin(outline, ",")));
  return text + "]";
}

std::vector<std::string> Schema::describe() const {
  std::vector<std::string> lines;
  for (const EntityType& type : entity_types_) {
    lines.push_back("entity type " + name_of(type.name));
    for (const Field& field : type.fields) lines.push_back(line_of(type, field));
  }
  for (const CallType& call : call_types_) lines.push_back(line_of(call, entity_types_));
  if (input_type_) {
    lines.push_back(absl::StrCat("input type ", name_of(input_type_->name), " (",
                                 shape_of(*input_type_->message), ")"));
  }
  return lines;
}

std::uint64_t Schema::fingerprint() const {
  std::uint64_t digest = digest_of({});
  for (const std::string& line : describe()) digest = digest_of(line + "\n", digest);
  return digest;
}

std::vector<std::uint16_t> line_digests(const Schema& schema, std::size_t most) {
  std::vector<std::uint16_t> digests;
  for (const std::string& line : schema.describe()) {
    if (digests.size() == most) break;
    const std::uint64_t digest = digest_of(line);
    digests.push_back(static_cast<std::uint16_t>(digest ^ (digest >> 16U) ^ (digest >> 40U)));
  }
  return digests;
}

std::string first_difference(const Schema& server, std::span<const std::uint16_t> client) {
  const std::vector<std::uint16_t> own = line_digests(server, SIZE_MAX);
  const auto index = static_cast<std::size_t>(std::ranges::mismatch(own, client).in1 - own.begin());
  return absl::StrCat(std::string(kDifferenceLead), index + 1, ": the server has ",
                      line_or_end(server, index));
}

std::string own_side_of(std::string_view difference, const Schema& client) {
  if (!difference.starts_with(kDifferenceLead)) return {};
  difference.remove_prefix(kDifferenceLead.size());
  std::size_t entry = 0;
  std::from_chars(difference.data(), difference.data() + difference.size(), entry);
  return "; this client has " + line_or_end(client, entry - 1);
}

}  // namespace tickwire
