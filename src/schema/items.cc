#include "schema/items.h"

#include <absl/strings/str_cat.h>

#include "schema/boxed.h"
#include "schema/image.h"
#include "schema/item_log.h"

namespace tickwire {
namespace {

/// Items that are mostly null take far more memory than bytes.
constexpr std::size_t kServerMemoryBytes = std::size_t{256} << 20U;

void begin_sample(BitOutputArchive& ar, Outlining outline) {
  if (outline.lines != nullptr) outline.lines->clear();
  ar.clamps = true;
  ar.outline = outline.lines;
  ar.outlines_absent = outline.absent_too;
}

}  // namespace

void append_edit(std::vector<std::byte>& out, const ItemEdit& edit) {
  for (const std::size_t number : {edit.at, edit.removed, edit.added}) append_varint(out, number);
}

absl::Status save_into(std::vector<std::byte>& bytes, std::size_t limit,
                       absl::FunctionRef<void(BitOutputArchive&)> save) {
  for (std::size_t room = bytes.size() + 64;;) {
    bytes.resize(room);
    BitOutputArchive ar(bytes);
    try {
      save(ar);
    } catch (...) {
      return current_exception_status("its save function");
    }
    const std::size_t size = ar.bits().byte_count();
    if (ar.error() != WireError::none) return ar.status();
    if (size > limit) {
      return absl::InvalidArgumentError(
          absl::StrCat("it takes ", size, " bytes, and the limit is ", limit));
    }
    if (size <= room) {
      bytes.resize(ar.bits().finish().size());
      return absl::OkStatus();
    }
    room = size + (size / 8);
  }
}

absl::Status load_from(Bytes bytes, absl::FunctionRef<void(BitInputArchive&)> load) {
  BitInputArchive ar(bytes);
  try {
    load(ar);
  } catch (...) {
    return absl::InvalidArgumentError(current_exception_status("its load function").message());
  }
  return ar.finish();
}

absl::StatusOr<std::size_t> sample_size(const Field& field, Outlining outline,
                                        std::size_t* key_size) {
  if (!field.shape.varies()) return 0;
  std::vector<std::byte> bytes;
  std::vector<std::uint32_t> ends;
  absl::Status status = save_into(bytes, kMaxValueBytes, [&](BitOutputArchive& ar) {
    begin_sample(ar, outline);
    ends.clear();
    field.shape.codec->save_sample(*field.shape.codec, field.options, {ar, ends});
  });
  if (!status.ok()) return status;
  if (key_size != nullptr) *key_size = field.shape.codec->key_name == nullptr ? 0 : ends.front();
  return bytes.size();
}

std::size_t default_size(const detail::MessageType& type, Outlining outline) {
  const Boxed value(*type.value);
  std::vector<std::byte> bytes;
  const absl::Status status = save_into(bytes, kMaxValueBytes, [&](BitOutputArchive& ar) {
    begin_sample(ar, outline);
    type.save(ar, value.get());
  });
  return status.ok() ? bytes.size() : 0;
}

absl::Status Items::save_with(const Field& field,
                              absl::FunctionRef<void(const detail::ItemWriter&)> write) {
  stride_ = static_cast<std::uint8_t>(field.shape.codec->ends_per_item);
  flat_ = {};
  absl::Status status = save_into(bytes_, kMaxValueBytes, [&](BitOutputArchive& ar) {
    ar.clamps = ar.within_field = true;
    ends_.clear();
    write({ar, ends_, &flat_});
    clamped_ = ar.clamped;
  });
  count_ = flat_.item != 0 ? bytes_.size() / flat_.item : ends_.size() / stride_;
  if (!status.ok()) clear_like(*this);
  return status;
}

absl::Status Items::save(const Field& field, const std::byte* object, std::size_t likely_size) {
  bytes_.resize(likely_size);
  return save_with(field, [&](const detail::ItemWriter& out) {
    field.shape.codec->save(*field.shape.codec, object + field.offset, field.options, out);
  });
}

absl::Status Items::save_one(const Field& field, const std::byte* item) {
  return save_with(field, [&](const detail::ItemWriter& out) {
    field.shape.codec->save_one(item, field.options, out);
  });
}

void Items::append_whole(const Field& field, std::vector<std::byte>& out) const {
  if (field.shape.kind != FieldKind::whole) append_varint(out, count());
  append_bytes(out, bytes_);
}

void Items::clear_like(const Items& other) {
  bytes_.clear();
  ends_.clear();
  flat_ = other.flat_;
  count_ = 0;
  stride_ = other.stride_;
}

void Items::append(const Items& from, std::size_t first, std::size_t end) {
  if (flat_.item == 0) {
    const auto shift = static_cast<std::uint32_t>(bytes_.size() - from.start(first));
    for (std::size_t i = first * stride_; i < end * stride_; ++i)
      ends_.push_back(from.ends_[i] + shift);
  }
  append_bytes(bytes_, from.items(first, end));
  count_ += end - first;
}

void Items::append(Bytes item, std::size_t key_size) {
  if (flat_.item == 0) {
    if (stride_ == 2) ends_.push_back(static_cast<std::uint32_t>(bytes_.size() + key_size));
    ends_.push_back(static_cast<std::uint32_t>(bytes_.size() + item.size()));
  }
  append_bytes(bytes_, item);
  ++count_;
}

void Items::append_image(std::vector<std::byte>& out) const {
  image::append(out, bytes_, ends_, flat_, count_, stride_);
}

void Items::read_image(BitReader& in) { image::read(in, bytes_, ends_, flat_, count_, stride_); }

absl::Status apply_whole(const Field& field, Bytes whole, Source source, std::byte* object) {
  return load_from(whole, [&](BitInputArchive& ar) {
    if (source == Source::server) ar.allow_memory(kServerMemoryBytes);
    const bool counted = field.shape.kind != FieldKind::whole;
    const ItemEdit edit{.added = counted ? ar.bits().read_varint() : 1, .replaces_all = true};
    field.shape.codec->apply(*field.shape.codec, object + field.offset, field.options, edit, ar);
  });
}

absl::Status apply_edits(const Field& field, Bytes edits, Source source, std::byte* object) {
  return apply_and_log(field, edits, source, object, nullptr);
}

absl::Status apply_and_log(const Field& field, Bytes edits, Source source, std::byte* object,
                           ItemLog* log) {
  if (log != nullptr) log->reset(field);
  return load_from(edits, [&](BitInputArchive& ar) {
    if (source == Source::server) ar.allow_memory(kServerMemoryBytes);
    for (std::size_t shifting = 0; ar.bits().bits_left() > 0;) {
      BitReader& in = ar.bits();
      const ItemEdit edit{.at = in.read_varint(),
                          .removed = in.read_varint(),
                          .added = in.read_varint(),
                          .log = log};
      shifting += edit.added != edit.removed ? 1 : 0;
      if (shifting > kMaxShiftingEdits) return ar.fail(WireError::out_of_range);
      field.shape.codec->apply(*field.shape.codec, object + field.offset, field.options, edit, ar);
    }
  });
}

absl::Status load_own(Bytes item, absl::FunctionRef<void(BitInputArchive&)> load) {
  return load_from(item, [&](BitInputArchive& ar) {
    ar.allow_memory(kServerMemoryBytes);
    load(ar);
  });
}

}  // namespace tickwire
