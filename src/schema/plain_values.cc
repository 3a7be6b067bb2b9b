#include "schema/plain_values.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <charconv>
#include <cmath>
#include <cstring>

#include "schema/items.h"
#include "schema/scalar_type.h"
#include "wire/quantise.h"

namespace tickwire {
namespace {

using Coding = ItemPrinter::Coding;
using OutlineSpan = std::span<const std::string>;

template <typename T>
void print_number(std::string& out, T value, const Notation& notation) {
  std::array<char, 32> room;
  const std::string_view digits(room.data(),
                                std::to_chars(room.data(), room.data() + room.size(), value).ptr);
  if constexpr (std::is_floating_point_v<T>) {
    if (!std::isfinite(value)) {
      out.append(notation.around_specials).append(std::isnan(value) ? "nan" : digits);
      out += notation.around_specials;
      return;
    }
  }
  out += digits;
  if (std::is_floating_point_v<T> && digits.find_first_of(".e") == std::string_view::npos)
    out += notation.after_whole;
}

void print_bits(std::string& out, std::uint64_t bits, const FieldShape& shape,
                const Notation& notation) {
  with_scalar_type(shape, [&]<typename T>(T /*kind*/) {
    if constexpr (std::is_same_v<T, bool>) {
      out += bits != 0 ? "true" : "false";
    } else {
      print_number(out, std::bit_cast<T>(static_cast<detail::Unsigned<T>>(bits)), notation);
    }
  });
}

void print_each(std::string& out, std::size_t count, const Notation& notation, auto print_one) {
  if (count > 1) out += notation.open;
  for (std::size_t i = 0; i < count; ++i) {
    if (i > 0) out += notation.comma;
    print_one(i);
  }
  if (count > 1) out += notation.close;
}

/// The kind and the size of a number whose name is one such as "int32".
std::optional<FieldShape> number_called(absl::string_view name) {
  const FieldKind kind = absl::ConsumePrefix(&name, "int")     ? FieldKind::signed_integer
                         : absl::ConsumePrefix(&name, "uint")  ? FieldKind::unsigned_integer
                         : absl::ConsumePrefix(&name, "float") ? FieldKind::real
                                                               : FieldKind::whole;
  std::size_t bits = 0;
  if (kind == FieldKind::whole || !absl::SimpleAtoi(name, &bits) || !std::has_single_bit(bits) ||
      bits > 64 || bits < (kind == FieldKind::real ? 32U : 8U)) {
    return std::nullopt;
  }
  return FieldShape{.kind = kind, .size = bits / 8};
}

/// For "A to B". An outline may have rounded an end that a double does not hold.
Coding ranged_coding(absl::string_view ends) {
  const std::pair<absl::string_view, absl::string_view> words = absl::StrSplit(ends, " to ");
  Range range;
  const auto read = [](absl::string_view word, double& end) {
    return absl::SimpleAtod(word, &end) && std::abs(end) < 0x1p53;
  };
  if (!read(words.first, range.low) || !read(words.second, range.high)) return {};
  return {.form = Coding::Form::ranged, .options = {.range = range}};
}

/// Nothing says whether such a number is a float or a double, so the two must be coded alike.
Coding stepped_coding(const FieldOptions& options) {
  if (options.step == 0 || !Quantiser<float>::accepts(options.step)) return {};
  for (const double end : {options.range.low, options.range.high}) {
    if (options.range.declared() &&
        (!(std::abs(end) < std::min(1e38, 0x1p21 * options.step)) ||
         Quantiser<float>(options.step).encode(static_cast<float>(end)) !=
             Quantiser<double>(options.step).encode(end))) {
      return {};
    }
  }
  return {.form = Coding::Form::stepped, .options = options};
}

/// `entry` is the number's last line in an outline, or else its name.
Coding number_coding(absl::string_view entry, bool has_range, const FieldOptions& options) {
  if (absl::ConsumePrefix(&entry, "integer from ")) return ranged_coding(entry);
  if (absl::ConsumePrefix(&entry, "number ")) return stepped_coding(options);
  const std::optional<FieldShape> number = number_called(entry);
  if (!number) return {};
  if (!has_range || number->kind != FieldKind::signed_integer)
    return {.form = Coding::Form::plain, .numbers = *number};
  // A range that takes in the whole type still counts from its low end.
  const double half = std::ldexp(1, static_cast<int>((8 * number->size) - 1));
  return {.form = Coding::Form::ranged, .options = {.range = range(-half, half - 1)}};
}

bool is_number(std::string_view name) { return name == "int" || name == "uint" || name == "float"; }

/// `outline` is this key's or item's alone, if that is known.
Coding coding_of(const std::string& name, std::size_t size, std::optional<OutlineSpan> outline,
                 const FieldOptions& options) {
  if (name == "string") return {.form = Coding::Form::text};
  if (name == "bool") return {Coding::Form::plain, {.kind = FieldKind::boolean, .size = 1}};
  const bool has_range = name == "enum" || options.range.declared();
  // A number of one byte is in no outline.
  if (is_number(name) && (outline ? outline->empty() : detail::is_exact(options)))
    return number_coding(name + std::to_string(8 * size), has_range, options);
  if (!outline || outline->empty() || !(is_number(name) || name == "enum" || name == "vector"))
    return {};
  Coding coding = number_coding(outline->back(), has_range, options);
  coding.numbers.count = static_cast<std::size_t>(std::ranges::count(*outline, outline->back()));
  return coding.numbers.count <= 4 ? coding : Coding{};
}

/// How many lines of a field's outline are its key's.
std::optional<std::size_t> lines_of_key(const DescribedField& field) {
  const auto lines = [](const std::string& name, std::size_t size) -> std::optional<std::size_t> {
    if (name.empty() || name == "string" || name == "bool") return 0;
    return is_number(name) ? std::optional<std::size_t>(size > 1 ? 1 : 0) : std::nullopt;
  };
  const std::size_t all = field.outline.size();
  if (const auto own = lines(field.key, field.key_size)) return std::min(*own, all);
  const auto others = lines(field.item, field.size);
  if (!others || field.step != 0 || field.range.declared()) return std::nullopt;
  return all - std::min(*others, all);
}

void print_text(std::string& out, BitReader& in, const Notation& notation) {
  const std::uint64_t size = in.read_varint();
  if (size > std::min(in.bits_left() / 8, 2 * kMaxValueBytes)) return in.fail();
  std::string text(std::min<std::uint64_t>(size, notation.most_text_bytes), '\0');
  in.read_bytes(std::as_writable_bytes(std::span(text)));
  in.skip(static_cast<unsigned>(8 * (size - text.size())));
  out += notation.quote(text);
}

void print_coded(std::string& out, BitInputArchive& ar, const Coding& coding,
                 const Notation& notation) {
  if (coding.form == Coding::Form::plain) {
    const FieldShape& shape = coding.numbers;
    const auto width = static_cast<unsigned>(shape.kind == FieldKind::boolean ? 1 : 8 * shape.size);
    print_bits(out, ar.bits().read_wide(width), shape, notation);
  } else if (coding.form == Coding::Form::ranged) {
    std::int64_t value = 0;
    ar.field(nullptr, value, coding.options);
    print_number(out, value, notation);
  } else {
    double value = 0;
    ar.field(nullptr, value, coding.options);
    // Further out, a float's codes stop counting steps.
    if (!(std::abs(value) < std::min(1e38, 0x1p21 * coding.options.step))) return ar.bits().fail();
    print_number(out, static_cast<float>(value), notation);
  }
}

}  // namespace

DescribedField DescribedField::of(const Field& field) {
  const FieldShape& shape = field.shape;
  DescribedField entry{.name = field.name,
                       .kind = shape.kind,
                       .readers = field.options.readers,
                       .size = shape.kind <= FieldKind::real ? shape.size : 0,
                       .count = shape.count,
                       .step = field.options.step,
                       .rotation_step = field.options.rotation_step,
                       .range = field.options.range};
  if (!shape.varies()) return entry;
  entry.size = sample_size(field, {&entry.outline}, &entry.key_size).value_or(0);
  entry.size -= entry.key_size;
  entry.nullable = shape.codec->nullable;
  entry.key = shape.codec->key_name == nullptr ? "" : shape.codec->key_name;
  entry.item = shape.codec->item_name;
  return entry;
}

void print_numbers(std::string& out, const std::byte* at, const FieldShape& shape,
                   const Notation& notation) {
  print_each(out, shape.count, notation, [&](std::size_t i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, at + (i * shape.size), shape.size);
    print_bits(out, bits, shape, notation);
  });
}

ItemPrinter::ItemPrinter(const DescribedField& field, const Notation& notation)
    : notation_(notation), nullable_(field.nullable) {
  std::optional<OutlineSpan> of_key;
  std::optional<OutlineSpan> of_item;
  if (const std::optional<std::size_t> lines = lines_of_key(field)) {
    of_key = OutlineSpan(field.outline).first(*lines);
    of_item = OutlineSpan(field.outline).subspan(*lines);
  }
  key_ = coding_of(field.key, field.key_size, of_key, {});
  item_ = coding_of(field.item, field.size, of_item, {.step = field.step, .range = field.range});
}

void ItemPrinter::print(std::string& out, BitInputArchive& ar, const Coding& coding,
                        bool nullable) const {
  const std::size_t before = ar.bits().bits_left();
  if (nullable && !ar.bits().read_bit()) {
    out += notation_.null;
  } else if (coding.form == Coding::Form::opaque) {
    return ar.bits().fail();
  } else if (coding.form == Coding::Form::text) {
    print_text(out, ar.bits(), notation_);
  } else {
    print_each(out, coding.numbers.count, notation_,
               [&](std::size_t /*index*/) { print_coded(out, ar, coding, notation_); });
  }
  if (ar.bits().bits_left() == before) ar.bits().skip(8);
  ar.bits().align();
}

}  // namespace tickwire
