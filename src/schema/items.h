#pragma once

// Fields that vary in size, as bytes: saving them, finding what changed, and applying that.
//
// A whole is its bytes. A collection is a varint count and its items. Edits are, one after another,
// the three varints of an `ItemEdit` and then its items.

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <vector>

#include "tickwire/schema/schema.h"

namespace tickwire {

/// Replaces `bytes` with what `save` writes, however long up to `limit`. `save` may be called again
/// with more room. An exception from it becomes the error.
absl::Status save_into(std::vector<std::byte>& bytes, std::size_t limit,
                       absl::FunctionRef<void(BitOutputArchive&)> save);

/// Has `load` read all of `bytes`. An exception from it becomes the error.
absl::Status load_from(Bytes bytes, absl::FunctionRef<void(BitInputArchive&)> load);

/// The bytes of a default item of the field, or why it cannot be saved. Zero for a fixed size.
/// See `BitOutputArchive::outline`. `key_size` is set to the part of that which is a map's key.
absl::StatusOr<std::size_t> sample_size(const Field& field,
                                        std::vector<std::string>* outline = nullptr,
                                        std::size_t* key_size = nullptr);
/// The same for a default-constructed message. Zero if it cannot be saved.
std::size_t default_size(const detail::MessageType& type, std::vector<std::string>& outline);

/// One field's value, encoded.
class Items {
 public:
  /// `object` is the entity's value. After an error the items are of no use.
  absl::Status save(const Field& field, const std::byte* object, std::size_t likely_size = 0);
  /// Whether `save` met a value outside its range.
  [[nodiscard]] bool clamped() const { return clamped_; }

  [[nodiscard]] std::size_t count() const { return ends_.size() / stride_; }
  [[nodiscard]] Bytes bytes() const { return bytes_; }
  [[nodiscard]] Bytes items(std::size_t first, std::size_t end) const {
    return bytes().subspan(start(first), start(end) - start(first));
  }
  [[nodiscard]] Bytes item(std::size_t index) const { return items(index, index + 1); }
  [[nodiscard]] Bytes key(std::size_t index) const {
    return bytes().subspan(start(index), ends_[index * stride_] - start(index));
  }

  void append_whole(const Field& field, std::vector<std::byte>& out) const;

 private:
  [[nodiscard]] std::size_t start(std::size_t index) const {
    return index == 0 ? 0 : ends_[(index * stride_) - 1];
  }

  std::vector<std::byte> bytes_;
  std::vector<std::uint32_t> ends_;
  std::size_t stride_ = 1;
  bool clamped_ = false;
};

/// Finds what changed between two values of a field, in time linear in their size, apart from
/// sorting the keys that are not in the same order.
class ItemDiffer {
 public:
  /// `removed` items from `was` on give way to `added` items from `now` on. In a keyed collection a
  /// run has at most one of each, and with both it is an item whose value was altered.
  struct Run {
    std::size_t was = 0;
    std::size_t removed = 0;
    std::size_t now = 0;
    std::size_t added = 0;
  };

  /// None if the values are the same. Valid until the next call.
  std::span<const Run> compare(const Field& field, const Items& was, const Items& now);

  /// Appends the last comparison as edits. False, with nothing appended, if the whole is better.
  bool append_edits(const Field& field, const Items& was, const Items& now,
                    std::vector<std::byte>& out) const;

 private:
  void compare_in_order(const Items& was, const Items& now, const Run& middle);
  void compare_by_key(const Items& was, const Items& now, const Run& middle);

  std::vector<Run> runs_;
  std::vector<std::uint32_t> was_order_;
  std::vector<std::uint32_t> now_order_;
};

/// Who wrote some bytes. A client's may ask for less memory.
enum class Source : std::uint8_t { client, server };

/// Any bytes are safe to give these. After an error the value is valid but partly written.
absl::Status apply_whole(const Field& field, Bytes whole, Source source, std::byte* object);
absl::Status apply_edits(const Field& field, Bytes edits, Source source, std::byte* object);

}  // namespace tickwire
