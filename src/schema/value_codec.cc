#include "tickwire/schema/value_codec.h"

#include <algorithm>

namespace tickwire::detail {

void ItemWriter::end_item() const {
  BitWriter& out = ar.bits();
  if (out.byte_count() == (ends.empty() ? 0 : ends.back())) out.write(0, 8);
  out.align();
  ends.push_back(static_cast<std::uint32_t>(out.byte_count()));
}

void save_trimmed(BitOutputArchive& ar, Bytes bytes) {
  while (!bytes.empty() && bytes.back() == std::byte{0}) bytes = bytes.first(bytes.size() - 1);
  ar.bits().write_varint(bytes.size());
  ar.bits().write_bytes(bytes);
}

void load_trimmed(BitInputArchive& ar, MutableBytes bytes) {
  const std::uint64_t size = ar.bits().read_varint();
  if (size > bytes.size()) return ar.fail(WireError::out_of_range);
  std::ranges::fill(bytes, std::byte{0});
  ar.bits().read_bytes(bytes.first(size));
}

}  // namespace tickwire::detail
