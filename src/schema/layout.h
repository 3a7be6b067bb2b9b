#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/table.h"
#include "schema/row_format.h"
#include "wire/symbol_code.h"

namespace tickwire {

/// A part is a piece of an entity's state that is sent as bytes beside its row, and only when it
/// changes. An entity that never sets one pays nothing for it.
enum class PartIndex : std::uint32_t {
  /// Its owner, parent and active side.
  standing,
  /// The epoch in which its owner may write.
  lease,
  /// The fields of fixed size that only its owner reads.
  owner_row,
  /// How often each field was invalidated.
  releases,
  owner_releases,
  /// From here on, one for each field that varies in size.
  first_field,
};

/// Where each of an entity type's fields goes: in the row, in the owner's row, or in a part.
class Layout {
 public:
  struct Part {
    Readers readers = Readers::all;
    FieldDelivery delivery = FieldDelivery::reliable;
    std::size_t field = 0;
  };

  explicit Layout(const EntityType& type);

  [[nodiscard]] const RowFormat& owner_format() const { return owner_format_; }
  [[nodiscard]] const Table<PartIndex, Part>& parts() const { return parts_; }
  /// The fields that vary in size, in the order of their parts.
  [[nodiscard]] std::span<const std::size_t> varying() const { return varying_; }
  /// The place among them of a field that is one.
  [[nodiscard]] std::size_t place_of(std::size_t field) const;
  static PartIndex part_of_varying(std::size_t place) {
    return static_cast<PartIndex>(static_cast<std::size_t>(PartIndex::first_field) + place);
  }

  [[nodiscard]] bool has_owner_row() const { return owner_format_.lanes() > 0; }
  [[nodiscard]] std::span<const std::size_t> manual() const { return manual_; }
  /// Whether some field is declared `owner_writes`.
  [[nodiscard]] bool owner_writes() const { return owner_writes_; }

  /// For the clients that were given copies of one schema.
  [[nodiscard]] wire::DecoderShelf& decoders() const { return decoders_; }

 private:
  mutable wire::DecoderShelf decoders_;
  RowFormat owner_format_;
  Table<PartIndex, Part> parts_;
  std::vector<std::size_t> varying_;
  std::vector<std::size_t> manual_;
  bool owner_writes_ = false;
};

}  // namespace tickwire
