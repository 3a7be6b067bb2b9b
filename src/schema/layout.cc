#include "schema/layout.h"

#include <algorithm>

namespace tickwire {

Layout::Layout(const EntityType& type)
    : owner_format_(type, Readers::owner),
      parts_(static_cast<std::size_t>(PartIndex::first_field)) {
  for (const PartIndex part : {PartIndex::lease, PartIndex::owner_row, PartIndex::owner_releases}) {
    parts_[part].readers = Readers::owner;
  }
  for (std::size_t index = 0; index < type.fields.size(); ++index) {
    const FieldOptions& options = type.fields[index].options;
    if (options.detection == Detection::manual) manual_.push_back(index);
    owner_writes_ |= options.writer == Writer::owner;
    if (!type.fields[index].shape.varies()) continue;
    varying_.push_back(index);
    parts_.push_back({.readers = options.readers, .delivery = options.delivery, .field = index});
  }
}

std::size_t Layout::place_of(std::size_t field) const {
  return static_cast<std::size_t>(std::ranges::lower_bound(varying_, field) - varying_.begin());
}

}  // namespace tickwire
