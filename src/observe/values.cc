#include "observe/values.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include "schema/items.h"
#include "schema/plain_values.h"

namespace tickwire::observe {
namespace {

constexpr std::size_t kMaxItemsShown = 32;
constexpr std::size_t kMaxHexBytes = 48;
/// A larger value is shown as it was last committed, since saving it would hold up the shard.
constexpr std::size_t kMaxBytesSaved = 4096;

/// It takes one byte more than `quote` shows, so that the cut is marked.
constexpr Notation kForPeople{.open = "(",
                              .comma = ", ",
                              .close = ")",
                              .null = "none",
                              .quote = quote,
                              .most_text_bytes = 401};

void print_rotation(std::string& out, const std::byte* at) {
  for (const char* lead : {"(x ", ", y ", ", z ", ", w "}) {
    out += lead;
    print_numbers(out, std::exchange(at, at + sizeof(float)), {FieldKind::real, 4}, kForPeople);
  }
  out += ')';
}

std::string fixed_text(const FieldShape& shape, const std::byte* at) {
  std::string out;
  if (shape.kind == FieldKind::pose) {
    out = "at ";
    print_numbers(out, at + offsetof(Pose, position), {FieldKind::real, 4, 3}, kForPeople);
    out += ", turned ";
    print_rotation(out, at + offsetof(Pose, rotation));
  } else if (shape.kind == FieldKind::rotation) {
    print_rotation(out, at);
  } else {
    print_numbers(out, at, shape, kForPeople);
  }
  return out;
}

std::string hex_of(Bytes bytes) {
  const std::size_t shown = std::min(bytes.size(), kMaxHexBytes);
  return absl::StrCat("<",
                      absl::BytesToHexString({reinterpret_cast<const char*>(bytes.data()), shown}),
                      shown < bytes.size() ? absl::StrCat("... ", bytes.size(), " bytes>") : ">");
}

std::string items_text(const Field& field, const Items& items) {
  const DescribedField described = DescribedField::of(field);
  const ItemPrinter printer(described, kForPeople);
  const auto text_of = [&](Bytes bytes, auto print) {
    std::string text;
    BitInputArchive ar(bytes);
    (printer.*print)(text, ar);
    return ar.finish().ok() ? text : hex_of(bytes);
  };
  if (described.kind == FieldKind::whole) return text_of(items.bytes(), &ItemPrinter::print_item);
  std::string out = "[";
  for (std::size_t i = 0; i < std::min(items.count(), kMaxItemsShown); ++i) {
    const Bytes key = described.key.empty() ? Bytes() : items.key(i);
    absl::StrAppend(&out, i == 0 ? "" : ", ",
                    key.empty() ? "" : text_of(key, &ItemPrinter::print_key) + ": ",
                    text_of(items.item(i).subspan(key.size()), &ItemPrinter::print_item));
  }
  if (items.count() > kMaxItemsShown) absl::StrAppend(&out, ", ... ", items.count(), " in all");
  return out + "]";
}

std::string present_text(Field field, const std::byte* object) {
  // The server's own numbers, and not what their precision and range leave of them.
  field.options = {};
  Items items;
  const absl::Status saved = items.save(field, object);
  if (saved.ok()) return items_text(field, items);
  return absl::StrCat("<cannot be saved: ", saved.message(), ">");
}

}  // namespace

std::vector<std::string> describe_values(detail::Record& record) {
  const detail::Store& store = detail::Store::of(record);
  const std::byte* const object = store.value_of(record);
  std::span<detail::SentItems> committed;
  if (record.annexed) committed = store.annex(record).items;
  std::vector<std::string> texts;
  std::size_t place = 0;
  for (const Field& field : store.type.fields) {
    if (!field.shape.varies()) {
      texts.push_back(fixed_text(field.shape, object + field.offset));
      continue;
    }
    const bool large = place < committed.size() && committed[place].known.size() > kMaxBytesSaved;
    texts.push_back(large ? items_text(field, committed[place].known.get())
                          : present_text(field, object));
    ++place;
  }
  return texts;
}

}  // namespace tickwire::observe
