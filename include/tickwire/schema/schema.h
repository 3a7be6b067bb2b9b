#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tickwire/schema/call_type.h"
#include "tickwire/schema/field_probe.h"

namespace tickwire {

/// An entity type's place in its schema.
enum class TypeIndex : std::uint16_t {};

/// An entity's fields of fixed size may take this many 32-bit words, so that a record always fits a
/// datagram.
inline constexpr std::size_t kMaxEntityWords = 208;
inline constexpr std::size_t kMaxEntityTypes = 4096;
inline constexpr std::size_t kMaxInputBytes = 512;
/// The most that a string, a collection or a custom value takes once encoded, and the most that all
/// such fields take together of an entity that its owner writes.
inline constexpr std::size_t kMaxValueBytes = std::size_t{4} << 20U;
inline constexpr std::size_t kMaxOwnerValueBytes = std::size_t{48} << 10U;

/// How entities are sent. Set for a type in the schema, and for one entity through its `Ref`.
struct SendOptions {
  /// The most updates a second, rounded to a whole number of ticks. Zero is every tick.
  double rate = 0;
  /// Under a tight budget, twice the importance is sent twice as often. From 1/8 to 8.
  float importance = 1;
  /// Seen from any distance.
  bool always_visible = false;

  [[nodiscard]] absl::Status validate() const;
};

struct Field {
  /// Nested members are joined with dots; one with no name is called by its number.
  std::string name;
  std::size_t offset = 0;
  FieldShape shape;
  FieldOptions options;
};

namespace detail {

/// Collects the fields that a `FieldProbe` finds in a prototype.
class FieldLister {
 public:
  explicit FieldLister(const std::byte* prototype) : prototype_(prototype) {}

  void enter(const char* name);
  void leave();
  void leaf(const std::byte* address, const FieldShape& shape, const FieldOptions& options);

  std::vector<Field> take() { return std::move(fields_); }

 private:
  struct Level {
    /// How much of `name_` is that of the levels above.
    std::size_t outer_size = 0;
    std::size_t members = 0;
  };

  const std::byte* prototype_;
  std::vector<Level> path_ = {{}};
  std::string name_;
  std::vector<Field> fields_;
};

template <typename T>
std::uint64_t digest_members(std::byte* value) {
  MemberDigest members{.object = value};
  FieldProbe(members).visit(value_at<T>(value));
  return members.digest;
}

}  // namespace detail

class Layout;
class RowFormat;

struct EntityType {
  std::string name;
  SendOptions options;
  std::vector<Field> fields;
  const detail::ValueType* value = nullptr;
  /// Whether `serialize` names the same members in each of `values` as it did in the prototype.
  bool (*names_same_members)(std::span<std::byte* const> values, std::uint64_t digest) = nullptr;
  std::uint64_t member_digest = 0;
  /// For the library. Copies of a schema share it, so many clients in a process keep one in cache.
  std::shared_ptr<const RowFormat> format;
  std::shared_ptr<const Layout> layout;
};

struct InputType {
  std::string name;
  const detail::ValueType* value = nullptr;
  const detail::MessageType* message = nullptr;
  std::size_t default_size = 0;
};

/// The types that a server and its clients share. Both must declare the same ones in one order.
/// A mistake is kept in `status()`, and a server or a client then refuses to start with it.
class Schema {
 public:
  /// Declares a default-constructible struct with a `serialize` function as an entity type.
  template <typename T>
  Schema& entity(std::string_view name, const SendOptions& options = {}) {
    const auto prototype = std::make_unique<T>();
    auto* bytes = reinterpret_cast<std::byte*>(prototype.get());
    detail::FieldLister lister(bytes);
    detail::FieldProbe(lister).visit(*prototype);
    const auto same_members = [](std::span<std::byte* const> values, std::uint64_t digest) {
      bool same = true;
      for (std::byte* value : values) same &= detail::digest_members<T>(value) == digest;
      return same;
    };
    return add({.name = std::string(name),
                .options = options,
                .fields = lister.take(),
                .value = &detail::kValueType<T>,
                .names_same_members = same_members,
                .member_digest = detail::digest_members<T>(bytes)});
  }

  /// Declares the struct that clients send as their input. A default-constructed one is neutral.
  template <typename T>
  Schema& input(std::string_view name) {
    std::array<std::byte, kMaxInputBytes> buffer;
    const std::size_t size = encode(T{}, buffer).value_or(MutableBytes()).size();
    return set_input({.name = std::string(name),
                      .value = &detail::kValueType<T>,
                      .message = &detail::kMessageType<T>,
                      .default_size = size});
  }

  /// Declares a default-constructible struct that cereal can save as a remote call. It may name the
  /// entity type that it is made on as `Target`, and its result as `Reply`.
  template <typename T>
  Schema& call(std::string_view name, const CallOptions& options = {}) {
    return add(detail::describe_call<T>(name, options));
  }

  /// Replaces the delivery that a type declares for a field, or for all within a nested one. It
  /// fails for an unknown name, and once a server, a client or a world has been given this schema.
  absl::Status set_delivery(std::string_view type, std::string_view field, FieldDelivery delivery);

  [[nodiscard]] const absl::Status& status() const { return status_; }
  [[nodiscard]] std::span<const EntityType> entity_types() const { return entity_types_; }
  [[nodiscard]] const std::optional<InputType>& input_type() const { return input_type_; }

  [[nodiscard]] std::span<const CallType> call_types() const { return call_types_; }

  /// A line for each type, field and call, with all that the two ends must agree on.
  [[nodiscard]] std::vector<std::string> describe() const;
  /// A digest of those lines.
  [[nodiscard]] std::uint64_t fingerprint() const;

  /// For the library, which calls it as it takes its own copy.
  const Schema& seal() const;

 private:
  friend detail::Untyped;

  /// Any thread may set it. A copy of a schema starts without it.
  struct Seal {
    Seal() = default;
    Seal(const Seal& /*other*/) {}
    Seal& operator=(const Seal& /*other*/) { return *this; }  // NOLINT(*-self-assignment)
    std::atomic<bool> set = false;
  };

  Schema& add(EntityType type);
  Schema& add(CallType type);
  Schema& set_input(InputType type);

  std::vector<EntityType> entity_types_;
  std::vector<CallType> call_types_;
  std::optional<InputType> input_type_;
  absl::Status status_;
  mutable Seal seal_;
};

}  // namespace tickwire
