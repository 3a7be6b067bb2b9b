#pragma once

// Fields that vary in size, as bytes: saving them, and applying changes to them.
//
// A whole is its bytes. A collection is a varint count and its items. Edits are, one after another,
// the three varints of an `ItemEdit` and then its items.

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstring>
#include <vector>

#include "tickwire/schema/schema.h"

namespace tickwire {

using detail::ItemEdit;
using detail::ItemLog;

/// Each edit that changes a sequence's length moves the items after it, so few may come together.
inline constexpr std::size_t kMaxShiftingEdits = 64;

inline bool equal_bytes(Bytes a, Bytes b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

/// Appends the three varints that begin an edit.
void append_edit(std::vector<std::byte>& out, const ItemEdit& edit);

/// Replaces `bytes` with what `save` writes, however long up to `limit`. `save` may be called again
/// with more room. An exception from it becomes the error.
absl::Status save_into(std::vector<std::byte>& bytes, std::size_t limit,
                       absl::FunctionRef<void(BitOutputArchive&)> save);

/// Has `load` read all of `bytes`. An exception from it becomes the error.
absl::Status load_from(Bytes bytes, absl::FunctionRef<void(BitInputArchive&)> load);

/// What `sample_size` and `default_size` find out besides. See `BitOutputArchive::outline`.
struct Outlining {
  std::vector<std::string>* lines = nullptr;
  /// For two ends to compare. A recording's header is without.
  bool absent_too = false;
};

/// The bytes of a default item of the field, or why it cannot be saved. Zero for a fixed size.
/// `key_size` is set to the part of that which is a map's key.
absl::StatusOr<std::size_t> sample_size(const Field& field, Outlining outline = {},
                                        std::size_t* key_size = nullptr);
/// The same for a default-constructed message. Zero if it cannot be saved.
std::size_t default_size(const detail::MessageType& type, Outlining outline);

/// One field's value, encoded.
class Items {
 public:
  /// `object` is the entity's value. An error leaves no items.
  absl::Status save(const Field& field, const std::byte* object, std::size_t likely_size = 0);
  /// The same for a collection of that one item, of a field that `logs_edits`.
  absl::Status save_one(const Field& field, const std::byte* item);
  /// Whether `save` met a value outside its range.
  [[nodiscard]] bool clamped() const { return clamped_; }

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] Bytes bytes() const { return bytes_; }
  [[nodiscard]] Bytes items(std::size_t first, std::size_t end) const {
    return bytes().subspan(start(first), start(end) - start(first));
  }
  [[nodiscard]] Bytes item(std::size_t index) const { return items(index, index + 1); }
  [[nodiscard]] Bytes key(std::size_t index) const {
    const std::size_t first = start(index);
    return bytes().subspan(first, flat_.item != 0 ? flat_.key : ends_[index * stride_] - first);
  }

  void append_whole(const Field& field, std::vector<std::byte>& out) const;

  /// Leaves no items, and room for those of the same field as `other`.
  void clear_like(const Items& other);
  void append(const Items& from, std::size_t first, std::size_t end);
  void append(Bytes item, std::size_t key_size);

  /// For another thread of this process to make a copy from.
  void append_image(std::vector<std::byte>& out) const;
  void read_image(BitReader& in);

 private:
  [[nodiscard]] std::size_t start(std::size_t index) const {
    return flat_.item != 0 || index == 0 ? index * flat_.item : ends_[(index * stride_) - 1];
  }
  absl::Status save_with(const Field& field,
                         absl::FunctionRef<void(const detail::ItemWriter&)> write);

  std::vector<std::byte> bytes_;
  /// Empty if `flat_` is set.
  std::vector<std::uint32_t> ends_;
  detail::FlatSizes flat_;
  std::size_t count_ = 0;
  std::uint8_t stride_ = 1;
  bool clamped_ = false;
};

/// Who wrote some bytes. A client's may ask for less memory.
enum class Source : std::uint8_t { client, server };

/// Any bytes are safe to give these. After an error the value is valid but partly written.
absl::Status apply_whole(const Field& field, Bytes whole, Source source, std::byte* object);
absl::Status apply_edits(const Field& field, Bytes edits, Source source, std::byte* object);

inline bool logs_edits(const Field& field) { return field.shape.codec->save_one != nullptr; }
/// A log is for a field that `logs_edits`. It is emptied, and then told of each change.
absl::Status apply_and_log(const Field& field, Bytes edits, Source source, std::byte* object,
                           ItemLog* log);

/// Has `load` read all of the bytes of an item that this process saved.
absl::Status load_own(Bytes item, absl::FunctionRef<void(BitInputArchive&)> load);

}  // namespace tickwire
