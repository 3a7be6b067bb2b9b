#pragma once

// Values as text, without the game's types: for the inspector, and for a recording's reader.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tickwire/schema/schema.h"

namespace tickwire {

/// All that decides how a field's values are encoded.
struct DescribedField {
  std::string name;
  FieldKind kind{};
  Readers readers = Readers::all;
  /// The bytes of one number, or of a default item. Zero for a rotation or a pose.
  std::size_t size = 0;
  std::size_t count = 1;
  double step = 0;
  double rotation_step = 0;
  Range range;
  /// For the kinds that vary in size: whether a value may be null, and what its keys and items are.
  bool nullable = false;
  std::string key;
  std::size_t key_size = 0;
  std::string item;
  /// Of a default key and item. See `BitOutputArchive::outline`.
  std::vector<std::string> outline;

  static DescribedField of(const Field& field);

  [[nodiscard]] bool varies() const { return kind >= FieldKind::whole; }
  friend bool operator==(const DescribedField&, const DescribedField&) = default;
};

struct Notation {
  /// Around and between the numbers of a vector.
  std::string_view open;
  std::string_view comma;
  std::string_view close;
  std::string_view null;
  /// Around `nan` and `inf`, and after a real number that is whole.
  std::string_view around_specials;
  std::string_view after_whole;
  /// It gets up to `most_text_bytes` of each string.
  std::string (*quote)(std::string_view text);
  std::size_t most_text_bytes = SIZE_MAX;
};

/// For a number or a vector as it lies in memory. A real takes the fewest digits that give it back.
void print_numbers(std::string& out, const std::byte* at, const FieldShape& shape,
                   const Notation& notation);

/// Prints the encoded keys and items of one field that varies in size. Any description and any
/// bytes are safe to give it.
class ItemPrinter {
 public:
  /// The notation must outlive it.
  ItemPrinter(const DescribedField& field, const Notation& notation);

  /// Each reads one, up to a whole byte. If it is malformed, or only the game's code could read it,
  /// the archive fails and what was printed is of no use.
  void print_key(std::string& out, BitInputArchive& ar) const { print(out, ar, key_, false); }
  void print_item(std::string& out, BitInputArchive& ar) const { print(out, ar, item_, nullable_); }

  struct Coding {
    enum class Form : std::uint8_t { opaque, text, plain, ranged, stepped };

    Form form = Form::opaque;
    FieldShape numbers;
    FieldOptions options;
  };

 private:
  void print(std::string& out, BitInputArchive& ar, const Coding& coding, bool nullable) const;

  const Notation& notation_;
  bool nullable_;
  Coding key_;
  Coding item_;
};

}  // namespace tickwire
