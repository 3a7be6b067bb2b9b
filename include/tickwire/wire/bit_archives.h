#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <bit>
#include <cereal/cereal.hpp>
#include <concepts>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <vector>

#include "tickwire/wire/bits.h"
#include "tickwire/wire/field.h"

namespace tickwire {

/// Why an archive stopped. The first error sticks.
enum class WireError : std::uint8_t {
  none,
  too_long,
  cut_short,
  trailing_bytes,
  too_deep,
  too_much_memory,
  out_of_range,
  not_a_number,
  bad_options,
  misplaced_option,
};

/// Nesting past this many structs, containers and pointers is refused on both ends.
inline constexpr int kMaxWireDepth = 256;

namespace detail {

/// What becomes of each `Press` that an archive codes. A mask has a bit for each, in order, and
/// all from the 32nd on share the last.
struct PressFilter {
  /// These are pressed, whatever they say.
  std::uint32_t carried = 0;
  /// The others are not.
  bool muted = false;
  std::uint32_t seen = 0;
  std::uint32_t next = 1;

  bool filter(bool pressed);
};

/// What the two bit archives share: the sticky error, the depth, and how options apply.
class BitArchiveState {
 public:
  void fail(WireError error);

  void descend() {
    if (++depth_ > kMaxWireDepth) fail(WireError::too_deep);
  }
  void ascend() { --depth_; }

  [[nodiscard]] WireError error() const { return error_; }
  [[nodiscard]] absl::Status status() const;

  PressFilter presses;

  /// If set, all that is coded is one field of an entity, so no member of it can have readers,
  /// writers or detection of its own.
  bool within_field = false;

 protected:
  /// Applies options to a value, part by part. `self` codes the scalars and the rotations.
  template <typename Self, typename T>
  static void code_field(Self& self, const char* name, T& value, const FieldOptions& options) {
    using Plain = std::remove_const_t<T>;
    self.field_ = name;
    if (self.within_field &&
        (options.readers != Readers::all || options.writer != Writer::active_side ||
         options.detection == manual)) {
      self.fail(WireError::misplaced_option);
    }
    if constexpr (std::is_same_v<Plain, Pose>) {
      code_field(self, name, value.position, options);
      code_field(self, name, value.rotation, {.step = options.pose_rotation_step()});
      self(value.teleports);
    } else if constexpr (kIsVector<Plain> || kIsMatrix<Plain>) {
      for (glm::length_t i = 0; i < Plain::length(); ++i) code_field(self, name, value[i], options);
    } else if constexpr (std::is_same_v<Plain, glm::quat>) {
      self.code_rotation(value, options.step != 0 ? options.step : options.rotation_step);
    } else if constexpr (std::is_floating_point_v<Plain>) {
      self.code_real(value, options);
    } else if constexpr (std::is_enum_v<Plain>) {
      self.code_integer(value, options.range);
    } else if constexpr (Scalar<Plain> && !std::is_same_v<Plain, bool>) {
      // With no range it takes the same bits as one that cereal names, whatever its sign.
      if (options.range.declared()) {
        self.code_integer(value, options.range);
      } else {
        self(value);
      }
    } else {
      if (options.step != 0 || options.range.declared()) self.fail(WireError::bad_options);
      self(value);
    }
    self.field_ = nullptr;
  }

  /// Integers in a range go as their distance from its low end, in as few bits as hold it.
  struct Interval {
    std::uint64_t low;
    std::uint64_t span;

    template <typename Integer>
    static Interval of(Integer first, Integer last) {
      const auto start = static_cast<std::uint64_t>(+first);
      return {.low = start, .span = static_cast<std::uint64_t>(+last) - start};
    }
    [[nodiscard]] unsigned bits() const { return static_cast<unsigned>(std::bit_width(span)); }
  };

  /// An enum's range comes from its field, or else from an `enum_range` function beside the enum.
  template <typename T>
  Interval interval(Range range) {
    if constexpr (requires { enum_range(T{}); }) {
      if (!range.declared()) range = enum_range(T{});
    }
    const bool unchecked_enum = std::is_enum_v<T> && !std::is_same_v<T, std::byte>;
    if (!(range.low <= range.high) || (unchecked_enum && !range.declared())) {
      fail(WireError::bad_options);
    }
    return Interval::of(saturate<Number<T>>(range.low), saturate<Number<T>>(range.high));
  }

  /// Fails the archive unless the step and the range can be used on a real number.
  bool check_real_options(const FieldOptions& options);

 private:
  WireError error_ = WireError::none;
  int depth_ = 0;
  const char* field_ = nullptr;
  const char* failed_field_ = nullptr;
};

}  // namespace detail

/// A cereal archive that packs bits into a buffer. Names are not written.
class BitOutputArchive
    : public cereal::OutputArchive<BitOutputArchive, cereal::AllowEmptyClassElision>,
      public detail::BitArchiveState {
 public:
  explicit BitOutputArchive(MutableBytes buffer) : OutputArchive(this), bits_(buffer) {}

  BitWriter& bits() { return bits_; }

  template <typename T, typename... Options>
  void field(const char* name, const T& value, Options... given) {
    FieldOptions options;
    (options.set(given), ...);
    code_field(*this, name, value, options);
  }

  /// The bytes written, or the first error.
  absl::StatusOr<MutableBytes> finish();

  /// If set, a value outside its range is no error: the nearest inside is written, and `clamped`
  /// says so.
  bool clamps = false;
  bool clamped = false;
  /// If set, it collects the ids of the entities that are referred to.
  std::vector<EntityId>* named = nullptr;
  /// If set, it collects how each number is coded, for two ends to compare. Plain bytes and flags
  /// are left out.
  std::vector<std::string>* outline = nullptr;

  /// If set too, an empty container or nullable adds how it would code an item, and a variant how
  /// it would code each alternative.
  bool outlines_absent = false;

  /// Outlines what `save` writes, and writes nothing. Does nothing inside another call for the same
  /// `holder`, so that a tree ends.
  void outline_absent(const std::type_info* holder,
                      absl::FunctionRef<void(BitOutputArchive&)> save);

  /// For numbers that are written bit for bit.
  template <typename T>
  void outline_plain(std::size_t count = 1) {
    if (outline == nullptr || sizeof(T) == 1) return;
    const char* whole = std::is_signed_v<T> ? "int" : "uint";
    outline_run(std::is_integral_v<T> ? whole : "float", 8 * sizeof(T), count);
  }

 private:
  friend BitArchiveState;

  template <typename T>
  void code_integer(T value, Range range) {
    const Interval allowed = interval<T>(range);
    const auto number = static_cast<detail::Number<T>>(value);
    if (outline != nullptr) outline_integer<detail::Number<T>>(allowed);
    std::uint64_t offset = static_cast<std::uint64_t>(+number) - allowed.low;
    if (offset > allowed.span) {
      out_of_range();
      offset = number < static_cast<detail::Number<T>>(allowed.low) ? 0 : allowed.span;
    }
    bits_.write_wide(offset, allowed.bits());
  }
  template <typename Integer>
  void outline_integer(const Interval& allowed) {
    using Limits = std::numeric_limits<Integer>;
    if (allowed.span == Interval::of(Limits::min(), Limits::max()).span)
      return outline_plain<Integer>();
    add_outline("integer", 0,
                {.range = range(static_cast<Integer>(allowed.low),
                                static_cast<Integer>(allowed.low + allowed.span))});
  }
  void add_outline(const char* kind, std::size_t bits, const FieldOptions& options);
  void outline_run(const char* kind, std::size_t bits, std::size_t count);
  void out_of_range();
  template <typename Real>
  void code_real(Real value, const FieldOptions& options);
  void code_rotation(const glm::quat& value, double step);

  BitWriter bits_;
  /// Set in an archive that `outline_absent` made.
  const BitOutputArchive* outer_ = nullptr;
  const std::type_info* holder_ = nullptr;
};

/// Reads what `BitOutputArchive` wrote, and is safe on bytes from a peer: sizes, depth, memory and
/// ranges are checked, and after an error every read gives zero.
class BitInputArchive
    : public cereal::InputArchive<BitInputArchive, cereal::AllowEmptyClassElision>,
      public detail::BitArchiveState {
 public:
  /// A message may make containers and pointers take 256 KiB, and 64 bytes for each of its own.
  explicit BitInputArchive(Bytes buffer)
      : InputArchive(this), bits_(buffer), memory_left_((256U << 10U) + (64 * buffer.size())) {}

  BitReader& bits() {
    if (error() != WireError::none) bits_.fail();
    return bits_;
  }

  template <typename T, typename... Options>
  void field(const char* name, T& value, Options... given) {
    FieldOptions options;
    (options.set(given), ...);
    code_field(*this, name, value, options);
  }

  /// For bytes from a side that is trusted with more memory than that.
  void allow_memory(std::size_t bytes) { memory_left_ += bytes; }

  /// Says what each item of the container or pointer that is read next takes in memory.
  void expect_items_of(std::size_t bytes) { item_bytes_ = bytes; }

  /// Returns `count` if the message and the memory budget can hold that many items, or else zero.
  std::uint64_t admit(std::uint64_t count);

  /// The first error; a message that was cut short or has bytes left over is one too.
  absl::Status finish();

 private:
  friend BitArchiveState;

  template <typename T>
  void code_integer(T& value, Range range) {
    const Interval allowed = interval<T>(range);
    std::uint64_t offset = bits().read_wide(allowed.bits());
    if (offset > allowed.span) {
      fail(WireError::out_of_range);
      offset = 0;
    }
    value = static_cast<T>(static_cast<detail::Number<T>>(allowed.low + offset));
  }
  template <typename Real>
  void code_real(Real& value, const FieldOptions& options);
  void code_rotation(glm::quat& value, double step);

  BitReader bits_;
  std::size_t memory_left_;
  std::size_t item_bytes_ = 1;
};

}  // namespace tickwire
